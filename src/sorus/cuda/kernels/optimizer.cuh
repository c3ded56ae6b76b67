#pragma once

// Optimizer steps for many parameters in one launch. A block takes a stretch of one parameter.

#include "sorus/cuda/kernels/block.cuh"
#include "sorus/cuda/kernels/optimizer.h"

namespace sorus::cuda {

// This block's part of a step.
template <class T>
struct Stretch {
  using Real = Wide<T>;
  using Arguments = UpdateArguments<Real>;

  SORUS_INLINE explicit Stretch(const Arguments& a) : rule(a.rule) {
    for (int beyond = a.count; beyond - number > 1;) {
      const int middle = (number + beyond) / 2;
      if (a.first_block[middle] <= blockIdx.x) {
        number = middle;
      } else {
        beyond = middle;
      }
    }
    const typename Arguments::Entry& entry = a.entries[number];
    parameter = static_cast<T*>(entry.parameter);
    gradient = static_cast<const T*>(entry.gradient);
    SORUS_UNROLL
    for (int kind = 0; kind < 3; ++kind) state[kind] = static_cast<T*>(entry.state[kind]);
    first = (blockIdx.x - a.first_block[number]) * Arguments::kElementsPerBlock;
    size = static_cast<int>(min(entry.size - first, int64_t{Arguments::kElementsPerBlock}));
    rule.rate = Factor{entry.rate_address, entry.rate}.read();
    rule.factor = a.factor.read();
    rule.epsilon *= a.epsilon_factor.read();
    rule.decay = entry.decay;
  }

  // Moves each element against direction(gradient, weight, states), which may change the states.
  template <int kStates, class Direction>
  SORUS_INLINE void descend(const Direction& direction) const {
    constexpr int kWidth = 16 / sizeof(T);
    auto bits = reinterpret_cast<uintptr_t>(parameter) | reinterpret_cast<uintptr_t>(gradient);
    SORUS_UNROLL
    for (const T* kept : state) bits |= reinterpret_cast<uintptr_t>(kept);
    const int packed = bits % 16 == 0 ? size - size % kWidth : 0;
    for (int i = threadIdx.x * kWidth; i < packed; i += kThreads * kWidth) {
      descend_at<kStates, kWidth>(first + i, direction);
    }
    for (int i = packed + threadIdx.x; i < size; i += kThreads) {
      descend_at<kStates, 1>(first + i, direction);
    }
  }

  // All loads come before the first store, so that they are under way together.
  template <int kStates, int kWidth, class Direction>
  SORUS_INLINE void descend_at(int64_t i, const Direction& direction) const {
    Pack<T, kWidth> weights = load<kWidth>(parameter + i);
    const Pack<T, kWidth> gradients = load<kWidth>(gradient + i);
    Pack<T, kWidth> packs[kStates]{};
    SORUS_UNROLL
    for (int kind = 0; kind < kStates; ++kind) {
      if (state[kind] != nullptr) packs[kind] = load<kWidth>(state[kind] + i);
    }
    SORUS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      Real states[kStates];
      SORUS_UNROLL
      for (int kind = 0; kind < kStates; ++kind) states[kind] = Real(packs[kind][lane]);
      const Real w = Real(weights[lane]);
      const Real g = rule.effective_gradient(Real(gradients[lane]), w);
      weights[lane] = T(w - direction(g, w, states) * rule.rate);
      SORUS_UNROLL
      for (int kind = 0; kind < kStates; ++kind) packs[kind][lane] = T(states[kind]);
    }
    store(parameter + i, weights);
    SORUS_UNROLL
    for (int kind = 0; kind < kStates; ++kind) {
      if (state[kind] != nullptr) store(state[kind] + i, packs[kind]);
    }
  }

  backend::UpdateRule<Real> rule;
  int number = 0;  // of the entry
  T* parameter;
  const T* gradient;
  T* state[3];
  int64_t first;
  int size;
};

template <class T>
SORUS_INLINE void sgd_update(const UpdateArguments<Wide<T>>& a) {
  using Real = Wide<T>;
  if (*a.halt_flag != 0) return;
  Stretch<T> stretch(a);
  T*& velocities = stretch.state[0];
  T* const marks = stretch.state[1];
  if (marks != nullptr && stretch.rule.factor == 0) velocities = nullptr;
  const bool is_first_step = marks != nullptr && velocities != nullptr && Real(marks[0]) != 0;
  stretch.rule.set_momentum(is_first_step);
  stretch.template descend<1>([&](Real g, Real, Real* states) {
    if (velocities == nullptr) return g;
    states[0] = stretch.rule.blended(0, states[0], g);
    return stretch.rule.momentum_direction(g, states[0]);
  });
  if (!is_first_step) return;

  // The first mark speaks for all, so it stays until each of the parameter's blocks has read it.
  for (int i = threadIdx.x; i < stretch.size; i += kThreads) {
    if (stretch.first + i > 0) marks[stretch.first + i] = T(0.F);
  }
  const uint32_t blocks = a.first_block[stretch.number + 1] - a.first_block[stretch.number];
  if (is_last_block(a.counters + stretch.number, blocks) && threadIdx.x == 0) marks[0] = T(0.F);
}

template <class T>
SORUS_INLINE void adam_update(const UpdateArguments<Wide<T>>& a) {
  using Real = Wide<T>;
  if (*a.halt_flag != 0) return;
  const Stretch<T> stretch(a);
  stretch.template descend<3>([&](Real g, Real w, Real* states) {
    const Real mean = states[0] = stretch.rule.blended(0, states[0], g);
    Real square = states[1] = stretch.rule.blended(1, states[1], g * g);
    if (stretch.state[2] != nullptr) square = states[2] = math::Maximum::apply(square, states[2]);
    return stretch.rule.adam_direction(g, w, mean, square);
  });
}

}  // namespace sorus::cuda
