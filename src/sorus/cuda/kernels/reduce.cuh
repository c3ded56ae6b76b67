#pragma once

// Sums, products, extremes and the positions of extremes.

#include <limits>

#include "sorus/cuda/kernels/reduction.cuh"
#include "sorus/ops/element_math.h"

namespace sorus::cuda {

// As `accumulating_dtype`, except that integers stay narrow: they wrap to the same result.
template <class T>
using Accumulator = std::conditional_t<
    ComplexElement<T>, Complex128,
    std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int32_t, Wide<T>>>;

// The value that Function ignores.
template <class Function, class T>
SORUS_INLINE T neutral() {
  constexpr bool kIsMaximum = std::is_same_v<Function, math::Maximum>;
  if constexpr (std::is_same_v<Function, math::Add>) {
    return math::Neg::apply(T(0));  // which keeps the sign of a zero
  } else if constexpr (std::is_same_v<Function, math::Mul>) {
    return T(1);
  } else if constexpr (std::is_integral_v<T>) {
    return kIsMaximum ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  } else {
    return kIsMaximum ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::infinity();
  }
}

template <class Function, class T>
struct Fold {
  using Element = T;
  using State = Accumulator<T>;
  using Result = T;
  static constexpr int kInputs = 1;

  SORUS_INLINE static State identity() { return neutral<Function, State>(); }
  SORUS_INLINE static State combine(State a, State b) { return Function::apply(a, b); }
  SORUS_INLINE State add(State state, const Term<T>& term, int64_t) const {
    const auto value = convert<State>(term.value);
    return term.earlier == 0 ? value : combine(state, value);
  }
  SORUS_INLINE Result finish(State state, int64_t) const { return convert<T>(state); }
};

// Function is Maximum or Minimum. NaN beats every number, and of equals the first wins.
template <class Function, class T>
struct FindExtreme {
  using Element = T;
  using Value = Accumulator<T>;
  struct State {
    Value value;
    int64_t position;
  };
  using Result = int64_t;
  static constexpr int kInputs = 1;

  SORUS_INLINE static bool beats(Value a, Value b) {
    return b == b && !(std::is_same_v<Function, math::Maximum> ? a <= b : a >= b);
  }
  SORUS_INLINE static State identity() {
    return {neutral<Function, Value>(), std::numeric_limits<int64_t>::max()};
  }
  SORUS_INLINE static State combine(State a, State b) {
    const bool b_wins =
        b.position < a.position ? !beats(a.value, b.value) : beats(b.value, a.value);
    return {b_wins ? b.value : a.value, b_wins ? b.position : a.position};
  }
  SORUS_INLINE State add(State state, const Term<T>& term, int64_t) const {
    const auto value = convert<Value>(term.value);
    const bool wins = term.earlier == 0 || beats(value, state.value);
    return {wins ? value : state.value, wins ? term.position : state.position};
  }
  SORUS_INLINE Result finish(State state, int64_t) const { return state.position; }
};

template <class Function, class T, int kWidth, int kOutputs>
SORUS_INLINE void reduce(const ReductionArguments& arguments) {
  run_reduction<kWidth, kOutputs>(arguments, Fold<Function, T>());
}

template <class Function, class T, int kWidth, int kOutputs>
SORUS_INLINE void find_extreme(const ReductionArguments& arguments) {
  run_reduction<kWidth, kOutputs>(arguments, FindExtreme<Function, T>());
}

}  // namespace sorus::cuda
