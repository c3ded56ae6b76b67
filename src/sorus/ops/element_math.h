#pragma once

// What each element-wise primitive computes, written once for numbers, SIMD vectors and GPU
// kernels alike. A vector type brings its own `select`, `exp` and so on, found by
// argument-dependent lookup.

#include <cmath>
#include <limits>
#include <type_traits>

#include "sorus/core/inline.h"

namespace sorus::math {

using std::abs, std::cos, std::erf, std::exp, std::expm1, std::floor, std::fmod, std::isnan,
    std::log, std::log1p, std::nearbyint, std::pow, std::sin, std::sqrt, std::tanh;

template <class T>
SORUS_INLINE T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

// Integer arithmetic wraps around, which C++ promises only for unsigned types.
template <class T>
SORUS_INLINE auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

template <class T>
SORUS_INLINE T magnitude(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x > 0 ? x : T(-wrapping(x));
  } else {
    return T(abs(x));
  }
}

// An integer divided by zero gives the extreme of its sign, or 0 for 0.
template <class T>
SORUS_INLINE T floor_quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0)
      return a == 0 ? 0 : a > 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    if (std::is_signed_v<T> && b == T(-1)) return T(-wrapping(a));
    return a / b - (a % b != 0 && (a > 0) != (b > 0));
  } else {
    // From the exact remainder, so that a = quotient · b + remainder holds.
    const T remainder = fmod(a, b);
    if (isnan(remainder)) return a / b;
    return nearbyint((a - remainder) / b) - T(remainder != 0 && (remainder > 0) != (b > 0));
  }
}

// An integer modulo zero is 0.
template <class T>
SORUS_INLINE T floor_remainder(T a, T b) {
  T remainder = 0;
  if constexpr (std::is_integral_v<T>) {
    if (b != 0 && !(std::is_signed_v<T> && b == T(-1))) remainder = a % b;
  } else {
    remainder = fmod(a, b);
  }
  return remainder != 0 && (remainder > 0) != (b > 0) ? remainder + b : remainder;
}

// A negative power of an integer is rounded toward zero.
template <class T>
SORUS_INLINE T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (!(exponent > 0) && exponent != 0 && magnitude(base) != 1) return 0;
    auto result = wrapping(T(1));
    auto factor = wrapping(base);
    for (auto bits = wrapping(exponent); bits != 0; bits >>= 1, factor *= factor) {
      if (bits & 1) result *= factor;
    }
    return T(result);
  } else {
    return exponent == T(0) ? T(1) : pow(base, exponent);
  }
}

#define SORUS_FUNCTION(Name, arity, compares, parameters, expression) \
  struct Name {                                                       \
    static constexpr const char* kName = #Name;                       \
    static constexpr const char* kQualifiedName = "math::" #Name;     \
    static constexpr int kArity = arity;                              \
    static constexpr bool kIsComparison = compares;                   \
    template <class T>                                                \
    SORUS_INLINE static auto apply parameters {                       \
      return expression;                                              \
    }                                                                 \
  }
#define SORUS_UNARY(Name, expression) SORUS_FUNCTION(Name, 1, false, (T x), T(expression))
#define SORUS_BINARY(Name, expression) SORUS_FUNCTION(Name, 2, false, (T a, T b), T(expression))
#define SORUS_COMPARISON(Name, expression) SORUS_FUNCTION(Name, 2, true, (T a, T b), expression)

// Maximum, Minimum and Relu pass NaN on.
SORUS_UNARY(Neg, -wrapping(x));
SORUS_UNARY(Abs, magnitude(x));
SORUS_UNARY(Sign, x > T(0) ? T(1) : x == T(0) || x != x ? x : T(-1));
SORUS_UNARY(Floor, floor(x));
SORUS_UNARY(Round, nearbyint(x));
SORUS_UNARY(Exp, exp(x));
SORUS_UNARY(Expm1, expm1(x));
SORUS_UNARY(Log, log(x));
SORUS_UNARY(Log1p, log1p(x));
SORUS_UNARY(Sqrt, sqrt(x));
SORUS_UNARY(Sin, sin(x));
SORUS_UNARY(Cos, cos(x));
SORUS_UNARY(Tanh, tanh(x));
SORUS_UNARY(Erf, erf(x));
SORUS_UNARY(Sigmoid, T(1) / (T(1) + exp(-x)));
SORUS_UNARY(Relu, select(x <= T(0), T(0), x));
SORUS_UNARY(Imag, x.imag());
SORUS_UNARY(Conj, conj(x));

SORUS_BINARY(Add, wrapping(a) + wrapping(b));
SORUS_BINARY(Sub, wrapping(a) - wrapping(b));
SORUS_BINARY(Mul, wrapping(a) * wrapping(b));
SORUS_BINARY(Div, a / b);
SORUS_BINARY(FloorDiv, floor_quotient(a, b));
SORUS_BINARY(Mod, floor_remainder(a, b));
SORUS_BINARY(Pow, power(a, b));
SORUS_BINARY(Maximum, select(b != b, b, select(b > a, b, a)));
SORUS_BINARY(Minimum, select(b != b, b, select(b < a, b, a)));
SORUS_BINARY(BitwiseAnd, a& b);
SORUS_BINARY(BitwiseOr, a | b);
SORUS_BINARY(BitwiseXor, a ^ b);
SORUS_BINARY(KeepWherePositive, select(b > T(0), a, T(0)));

SORUS_COMPARISON(Equal, a == b);
SORUS_COMPARISON(NotEqual, a != b);
SORUS_COMPARISON(Less, a < b);
SORUS_COMPARISON(LessEqual, a <= b);

SORUS_FUNCTION(Where, 3, false, (bool condition, T a, T b), select(condition, a, b));

#undef SORUS_COMPARISON
#undef SORUS_BINARY
#undef SORUS_UNARY
#undef SORUS_FUNCTION

}  // namespace sorus::math
