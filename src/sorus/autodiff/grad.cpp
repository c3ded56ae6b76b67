#include "sorus/autodiff/grad.h"

#include "sorus/autodiff/tape.h"

namespace sorus {

ValueAndGrad value_and_grad(const std::function<Tensor()>& function, TensorSpan sources) {
  Tape tape;
  for (const Tensor& source : sources) tape.watch(source);
  Tensor value;
  {
    const ModeScope recording(tape);
    value = function();
    value.refresh();
  }
  return {value, tape.gradients({&value, 1})};
}

}  // namespace sorus
