#pragma once

// The memory of a float32 recurrent layer's two passes, on any device. A back end goes through the
// turns, and for each computes one matrix product and then the step.

#include "sorus/backend/cell_step.h"
#include "sorus/ops/recurrent.h"

namespace sorus::backend {

// Tensors are row-major.
class RecurrentPass {
 public:
  static bool supports(const Call& call);

  const prim::Recurrence recurrence;
  const prim::CellLayout cell;
  const int64_t steps;
  const int64_t batch;
  const int64_t size;
  const Tensor own_weight;
  Tensors outputs;

 protected:
  explicit RecurrentPass(const Call& call);

  Tensor is_real_;
};

class ForwardPass : public RecurrentPass {
 public:
  explicit ForwardPass(const Call& call);

  // `driven` is (steps, batch, at least gates · size), and may be `saved()`. The step reads `own`,
  // which must by then be its before[0] · own_weightᵀ + own_bias.
  ForwardStep step(int64_t turn, const Tensor& driven) const;
  const Tensor& saved() const { return outputs.back(); }

  const Tensor sequence;
  const Tensor input_weight;
  const Tensor input_bias;
  const Tensor own_bias;
  const Tensor own;
};

class BackwardPass : public RecurrentPass {
 public:
  explicit BackwardPass(const Call& call);

  // Turn 0 is the forward pass's last. In a later one, `through_own` must by then be the d_own of
  // the turn before times own_weight.
  BackwardStep step(int64_t turn) const;

  const Tensor through_own;

 private:
  Tensor saved_;
  Tensors histories_;
  Tensors gradients_;  // only their rows are dense
};

}  // namespace sorus::backend
