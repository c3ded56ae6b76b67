#pragma once

// Note [Placement]
// MindSpore programs never say where a tensor lies, so any tensors may meet. A call runs on the GPU
// that holds one of its inputs, or else on the chosen device. Data from the user starts on the
// host, and its storage moves to the GPU, with all its views, when a call there first reads it.
//
// Single numbers stay on the host, and so does arithmetic among them: a kernel takes them as
// arguments, which spares a learning rate its launches and a step counter its waits. Memory that
// must keep its address, because NumPy shares it, is copied for each call instead.

#include <vector>

#include "sorus/core/primitive.h"

namespace sorus {

// The stretch of storage, in elements, that a tensor's elements lie in.
struct Extent {
  explicit Extent(const Layout& layout);

  int64_t before = 0;  // how far it starts before the first element
  int64_t count = 0;
};

// Whether all its elements are one and the same in memory.
bool is_single_value(const Tensor& x);

// Sets the call's device, and moves to it the inputs that should live there.
void place(Call& call);

// The call's inputs as its kernel needs them: with copies in place of those that stayed behind.
class StagedInputs {
 public:
  StagedInputs(const Call& call, const Kernel& kernel, size_t written);

  TensorSpan inputs() const { return copies_.empty() ? originals_ : TensorSpan(copies_); }
  // Hands the originals what the kernel wrote to their copies.
  void write_back() const;

 private:
  TensorSpan originals_;
  std::vector<Tensor> copies_;  // empty if every input will do as it is
  size_t written_;
};

}  // namespace sorus
