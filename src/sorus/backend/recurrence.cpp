#include "sorus/backend/recurrence.h"

#include "sorus/backend/arrange.h"

namespace sorus::backend {
namespace {

template <class T = float>
T* entry(const Tensor& x, int64_t index) {
  return x.data<T>() + index * x.strides()[0];
}

}  // namespace

bool RecurrentPass::supports(const Call& call) {
  return gives_float32(call) && call.inputs[prim::kSequence].numel() > 0 &&
         call.inputs[prim::kOwnWeight].numel() > 0;
}

RecurrentPass::RecurrentPass(const Call& call)
    : recurrence(call.get<prim::Recurrence>()),
      cell(recurrence.cell),
      steps(call.inputs[prim::kSequence].size(0)),
      batch(call.inputs[prim::kSequence].size(1)),
      size(call.inputs[prim::kOwnWeight].size(1)),
      own_weight(row_major(call.inputs[prim::kOwnWeight])),
      is_real_(row_major(call.inputs[prim::kIsReal])) {
  for (const Spec& spec : call.outputs) {
    outputs.push_back(Tensor::empty(spec.shape, spec.dtype, call.device));
  }
}

ForwardPass::ForwardPass(const Call& call)
    : RecurrentPass(call),
      sequence(row_major(call.inputs[prim::kSequence])),
      input_weight(row_major(call.inputs[prim::kInputWeight])),
      input_bias(row_major(call.inputs[prim::kInputBias])),
      own_bias(row_major(call.inputs[prim::kOwnBias])),
      own(Tensor::empty({batch, cell.gates * size}, DType::Float32, call.device)) {
  const int64_t first = recurrence.before(recurrence.position(0, steps));
  for (size_t s = 0; s < cell.states; ++s) {
    const Layout layout{
        {batch, size}, {size, 1}, outputs[s].layout().offset + first * batch * size};
    copy_into(outputs[s].view(layout), call.inputs[prim::kLayerInputs + s]);
  }
}

ForwardStep ForwardPass::step(int64_t turn, const Tensor& driven) const {
  const int64_t t = recurrence.position(turn, steps);
  ForwardStep step{.batch = batch,
                   .size = size,
                   .is_real = entry<bool>(is_real_, t),
                   .driven = entry(driven, t),
                   .driven_stride = driven.size(2),
                   .own = own.data<float>(),
                   .saved = entry(saved(), t)};
  for (size_t s = 0; s < cell.states; ++s) {
    step.before[s] = entry(outputs[s], recurrence.before(t));
    step.after[s] = entry(outputs[s], recurrence.after(t));
  }
  return step;
}

BackwardPass::BackwardPass(const Call& call)
    : RecurrentPass(call),
      through_own(Tensor::empty({batch, size}, DType::Float32, call.device)),
      saved_(row_major(call.inputs[prim::kLayerInputs])) {
  fill_with_zeros(through_own);
  const TensorSpan rest = call.inputs.subspan(prim::kLayerInputs + 1);
  for (size_t s = 0; s < cell.states; ++s) {
    fill_with_zeros(outputs[s]);
    histories_.push_back(row_major(rest[s]));
    const Tensor& gradient = rest[cell.states + s];
    gradients_.push_back(gradient.strides()[2] == 1 ? gradient : row_major(gradient));
  }
}

BackwardStep BackwardPass::step(int64_t turn) const {
  const int64_t t = recurrence.position(steps - 1 - turn, steps);
  BackwardStep step{.batch = batch,
                    .size = size,
                    .is_real = entry<bool>(is_real_, t),
                    .saved = entry(saved_, t),
                    .through_own = through_own.data<float>(),
                    .d_driven = entry(outputs[cell.states], t),
                    .d_own = entry(outputs.back(), t)};
  for (size_t s = 0; s < cell.states; ++s) {
    step.before[s] = entry(histories_[s], recurrence.before(t));
    step.after[s] = entry(histories_[s], recurrence.after(t));
    step.given[s] = entry(gradients_[s], recurrence.after(t));
    step.given_stride[s] = gradients_[s].strides()[1];
    step.carried[s] = outputs[s].data<float>();
  }
  return step;
}

}  // namespace sorus::backend
