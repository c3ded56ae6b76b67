#pragma once

// What a recurrent step does between its matrix products, to one unit or to a vector of them. GPU
// kernels share this file. `Lanes` names the type `Value`, loads and stores it, and has its
// functions.

#include <cstdint>

#include "sorus/ops/cell_math.h"

namespace sorus::backend {

// In both steps, a matrix has a row for each sample, of `size` floats for each gate or saved value.
struct ForwardStep {
  int64_t batch;
  int64_t size;
  const bool* is_real;
  const float* driven;  // may be `saved`
  int64_t driven_stride;
  const float* own;
  const float* before[2];
  float* after[2];
  float* saved;

  template <class Cell, class Lanes>
  SORUS_INLINE void compute(int64_t row, int64_t unit, Lanes lanes) const {
    math::CellValues<Cell, typename Lanes::Value> values;
    const int64_t place = row * size + unit;
    SORUS_UNROLL
    for (int i = 0; i < Cell::kGates; ++i) {
      values.driven[i] = lanes.load(driven + row * driven_stride + i * size + unit);
      values.own[i] = lanes.load(own + (row * Cell::kGates + i) * size + unit);
    }
    SORUS_UNROLL
    for (int s = 0; s < Cell::kStates; ++s) values.state[s] = lanes.load(before[s] + place);
    Cell::template forward<Lanes>(values);
    SORUS_UNROLL
    for (int s = 0; s < Cell::kStates; ++s) {
      lanes.store(after[s] + place, is_real[row] ? values.state[s] : lanes.load(before[s] + place));
    }
    SORUS_UNROLL
    for (int i = 0; i < Cell::kSaved; ++i) {
      lanes.store(saved + (row * Cell::kSaved + i) * size + unit, values.saved[i]);
    }
  }
};

struct BackwardStep {
  int64_t batch;
  int64_t size;
  const bool* is_real;
  const float* saved;
  const float* before[2];
  const float* after[2];
  // The gradient of a state after the step is the sum of these three.
  const float* given[2];
  const float* through_own;  // for the first state only
  float* carried[2];         // replaced by what goes to the step before
  int64_t given_stride[2];
  float* d_driven;
  float* d_own;

  template <class Cell, class Lanes>
  SORUS_INLINE void compute(int64_t row, int64_t unit, Lanes lanes) const {
    using Value = typename Lanes::Value;
    math::CellGradients<Cell, Value> g;
    const int64_t place = row * size + unit;
    SORUS_UNROLL
    for (int i = 0; i < Cell::kSaved; ++i) {
      g.saved[i] = lanes.load(saved + (row * Cell::kSaved + i) * size + unit);
    }
    SORUS_UNROLL
    for (int s = 0; s < Cell::kStates; ++s) {
      g.before[s] = lanes.load(before[s] + place);
      g.after[s] = lanes.load(after[s] + place);
      Value sum =
          lanes.load(carried[s] + place) + lanes.load(given[s] + row * given_stride[s] + unit);
      if (s == 0) sum = sum + lanes.load(through_own + place);
      g.d_after[s] = Lanes::unless_vanished(sum);
      g.d_before[s] = 0.F;
    }
    Cell::template backward<Lanes>(g);
    const bool counts = is_real[row];
    SORUS_UNROLL
    for (int s = 0; s < Cell::kStates; ++s) {
      lanes.store(carried[s] + place, counts ? g.d_before[s] : g.d_after[s]);
    }
    SORUS_UNROLL
    for (int i = 0; i < Cell::kGates; ++i) {
      const int64_t gate = (row * Cell::kGates + i) * size + unit;
      lanes.store(d_driven + gate, counts ? g.d_driven[i] : Value(0.F));
      if constexpr (Cell::kSharesDiffer)
        lanes.store(d_own + gate, counts ? g.d_own[i] : Value(0.F));
    }
  }
};

}  // namespace sorus::backend
