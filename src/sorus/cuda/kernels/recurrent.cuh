#pragma once

#include "sorus/backend/cell_step.h"
#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/ops/element_math.h"

namespace sorus::cuda {

struct OneUnit {
  using Value = float;

  SORUS_INLINE float load(const float* from) const { return *from; }
  SORUS_INLINE void store(float* to, float value) const { *to = value; }

  SORUS_INLINE static float sigmoid(float x) { return math::Sigmoid::apply(x); }
  SORUS_INLINE static float tanh(float x) { return math::Tanh::apply(x); }
  SORUS_INLINE static float relu(float x) { return math::Relu::apply(x); }
  SORUS_INLINE static float keep_where_positive(float x, float gate) { return gate > 0 ? x : 0; }
  SORUS_INLINE static float unless_vanished(float x) { return x; }  // subnormals cost nothing here
};

// A row of the grid serves every so many samples.
template <class Cell, class Step>
SORUS_INLINE void compute_step(const Step& step) {
  SORUS_KEEP_LOOP
  for (int64_t row = blockIdx.y; row < step.batch; row += gridDim.y) {
    for_each_item(step.size,
                  [&](int64_t unit) { step.template compute<Cell>(row, unit, OneUnit()); });
  }
}

template <class Cell>
void step_forward(const backend::ForwardStep& step) {
  compute_step<Cell>(step);
}

template <class Cell>
void step_backward(const backend::BackwardStep& step) {
  compute_step<Cell>(step);
}

}  // namespace sorus::cuda
