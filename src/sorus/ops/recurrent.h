#pragma once

// One recurrent layer in one direction, over a whole sequence.

#include "sorus/core/primitive.h"
#include "sorus/ops/cell_math.h"

namespace sorus::prim {

// Note [Histories]
// A state's history is (steps + 1, batch, size): its value before each step, and after the last.
// In reverse, it is filled from the end. The layer's output, its last state and the factor of the
// recurrent weight's gradient are all views of it.
struct Recurrence {
  math::CellKind cell;
  bool reverse;
  bool operator==(const Recurrence&) const = default;

  // The position in the sequence of the `turn`th step to be taken.
  int64_t position(int64_t turn, int64_t steps) const { return reverse ? steps - 1 - turn : turn; }
  // Where a history holds the states around the step at a position.
  int64_t before(int64_t position) const { return reverse ? position + 1 : position; }
  int64_t after(int64_t position) const { return reverse ? position : position + 1; }
};

// A cell's constants, for code that is not compiled once for each.
struct CellLayout {
  explicit CellLayout(math::CellKind kind);

  int64_t gates;
  size_t states;
  int64_t saved;
  bool shares_differ;
};

// The inputs with which both primitives start, and then the number of those.
enum RecurrentInput : uint8_t {
  kSequence,     // (steps, batch, features)
  kInputWeight,  // (gates · size, features)
  kOwnWeight,    // (gates · size, size)
  kInputBias,    // (gates · size)
  kOwnBias,      // (gates · size)
  kIsReal,       // (steps, batch) of bool; where it is false, the states stay as they are
  kLayerInputs,
};

// (layer inputs, first states...; Recurrence) -> histories..., saved (steps, batch, saved · size)
extern const Primitive recurrence;
// (layer inputs, saved, histories..., their gradients...; Recurrence) -> `d_before` of the first
// step for each state, and for all steps `d_driven` and, if it differs, `d_own`: see cell_math.h.
extern const Primitive recurrence_grad;

}  // namespace sorus::prim

namespace sorus::ops {

// The rows of each belong to the gates in turn. A bias may be undefined.
struct RecurrentWeights {
  Tensor input;
  Tensor own;
  Tensor input_bias;
  Tensor own_bias;
};

// Runs a cell over `x` (steps, batch, features), from `states` of (batch, size): h, and for an LSTM
// also c. Returns h after each step, and then the last states. `is_real` may be undefined.
Tensors recur(const Tensor& x, const RecurrentWeights& weights, TensorSpan states,
              const Tensor& is_real, prim::Recurrence recurrence);

}  // namespace sorus::ops
