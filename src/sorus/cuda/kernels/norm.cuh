#pragma once

// Batch normalisation: see norm.h.

#include "sorus/cuda/kernels/norm.h"
#include "sorus/cuda/kernels/reduction.cuh"

namespace sorus::cuda {

template <class T>
SORUS_INLINE Wide<T> read_wide(const void* vector, int64_t index) {
  return convert<Wide<T>>(static_cast<const T*>(vector)[index]);
}

// Welford's update within a run, where the divisor is a constant, and the formula of Chan, Golub
// and LeVeque between runs. Neither cancels when the mean is far from zero.
template <class T>
struct BatchStatistics {
  using Element = T;
  using Real = Wide<T>;
  struct State {
    Real count;
    Real mean;
    Real squares;  // of the distances from the mean
  };
  using Result = T;
  static constexpr int kInputs = 1;

  SORUS_INLINE static State identity() { return {}; }
  SORUS_INLINE static State combine(const State& a, const State& b) {
    const Real count = a.count + b.count;
    const Real share = b.count / max(count, Real(1));
    const Real gap = b.mean - a.mean;
    const Real move = gap * share;
    return {count, a.mean + move, a.squares + b.squares + move * a.count * gap};
  }
  SORUS_INLINE State add(const State& state, const Term<T>& term, int64_t) const {
    const auto value = convert<Real>(term.value);
    if (term.earlier == 0) return {1, value, 0};
    const Real count = term.earlier + 1;
    const Real gap = value - state.mean;
    const Real move = gap * (1 / count);
    return {count, state.mean + move, state.squares + gap * (gap - move)};
  }
  SORUS_INLINE Result finish(const State& state, int64_t channel) const {
    const int64_t channels = arguments.reduction.outputs;
    const Real variance = state.squares / state.count;
    Real* coefficients = static_cast<Real*>(arguments.coefficients) + channel;
    coefficients[kCentre * channels] = state.mean;
    coefficients[kScale * channels] =
        read_wide<T>(arguments.gamma, channel) * rsqrt(variance + Real(arguments.epsilon));
    coefficients[kShift * channels] = read_wide<T>(arguments.beta, channel);
    static_cast<T*>(arguments.variance)[channel] = convert<T>(variance);
    return convert<T>(state.mean);
  }

  const BatchStatisticsArguments& arguments;
};

template <class T>
struct BatchGradient {
  using Element = T;
  using Real = Wide<T>;
  struct State {
    Real gradients;
    Real products;  // of the gradient and the centred x
  };
  using Result = T;
  static constexpr int kInputs = 2;

  SORUS_INLINE static State identity() { return {}; }
  SORUS_INLINE static State combine(const State& a, const State& b) {
    return {a.gradients + b.gradients, a.products + b.products};
  }
  SORUS_INLINE State add(const State& state, const Term<T>& term, int64_t channel) const {
    const auto gradient = convert<Real>(term.second_value);
    const Real centred = convert<Real>(term.value) - read_wide<T>(arguments.mean, channel);
    return combine(state, {gradient, gradient * centred});
  }
  SORUS_INLINE Result finish(const State& state, int64_t channel) const {
    const int64_t channels = arguments.reduction.outputs;
    const Real inverse_deviation =
        rsqrt(read_wide<T>(arguments.variance, channel) + Real(arguments.epsilon));
    const Real scale = read_wide<T>(arguments.gamma, channel) * inverse_deviation;
    const Real gamma_gradient = state.products * inverse_deviation;
    const Real per_element = -scale / Real(arguments.count);
    Real* coefficients = static_cast<Real*>(arguments.coefficients) + channel;
    coefficients[kCentre * channels] = read_wide<T>(arguments.mean, channel);
    coefficients[kScale * channels] = per_element * gamma_gradient * inverse_deviation;
    coefficients[kShift * channels] = per_element * state.gradients;
    coefficients[kGradientScale * channels] = scale;
    static_cast<T*>(arguments.beta_gradient)[channel] = convert<T>(state.gradients);
    return convert<T>(gamma_gradient);
  }

  const BatchGradientArguments& arguments;
};

template <class T, int kWidth, int kOutputs>
SORUS_INLINE void batch_statistics(const BatchStatisticsArguments& arguments) {
  run_reduction<kWidth, kOutputs>(arguments.reduction, BatchStatistics<T>{arguments});
}

template <class T, int kWidth, int kOutputs>
SORUS_INLINE void batch_gradient(const BatchGradientArguments& arguments) {
  run_reduction<kWidth, kOutputs>(arguments.reduction, BatchGradient<T>{arguments});
}

template <class T, int kWidth, bool kHasGradient>
SORUS_INLINE void channel_affine(const ChannelAffineArguments& arguments) {
  using Real = Wide<T>;
  constexpr int kPacks = ChannelAffineArguments::kPacks;
  const int64_t first = thread_in_grid() * kWidth;
  if (first >= arguments.distance) return;

  Pack<T, kWidth> xs[kPacks] = {};
  Pack<T, kWidth> gradients[kPacks] = {};
  SORUS_UNROLL
  for (int i = 0; i < kPacks; ++i) {
    const int64_t at = first + i * arguments.distance;
    if (at >= arguments.count) continue;
    xs[i] = load<kWidth>(static_cast<const T*>(arguments.x) + at);
    if (kHasGradient) gradients[i] = load<kWidth>(static_cast<const T*>(arguments.gradient) + at);
  }

  const int64_t channels = arguments.channels.divisor;
  int64_t stretch = first;
  int64_t within_stretch = arguments.channel_stride.peel(stretch);
  int64_t channel = arguments.channels.peel(stretch);
  SORUS_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) {
    const Real* coefficients = static_cast<const Real*>(arguments.coefficients) + channel;
    SORUS_UNROLL
    for (int i = 0; i < kPacks; ++i) {
      const Real centred = convert<Real>(xs[i][lane]) - coefficients[kCentre * channels];
      Real result = centred * coefficients[kScale * channels] + coefficients[kShift * channels];
      if (kHasGradient) {
        result += convert<Real>(gradients[i][lane]) * coefficients[kGradientScale * channels];
      }
      xs[i][lane] = convert<T>(result);
    }
    if (++within_stretch == arguments.channel_stride.divisor) {
      within_stretch = 0;
      channel = channel + 1 == channels ? 0 : channel + 1;
    }
  }

  SORUS_UNROLL
  for (int i = 0; i < kPacks; ++i) {
    const int64_t at = first + i * arguments.distance;
    if (at < arguments.count) store(static_cast<T*>(arguments.output) + at, xs[i]);
  }
}

}  // namespace sorus::cuda
