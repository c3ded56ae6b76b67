#pragma once

// What each element-wise primitive computes, written once for numbers, SIMD vectors and GPU
// kernels alike. A vector type brings its own `select`, `exp` and so on, found by
// argument-dependent lookup.

#include <cmath>
#include <limits>
#include <type_traits>

#include "sorus/core/inline.h"

namespace sorus::math {

using std::abs, std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh,
    std::copysign, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::expm1, std::floor,
    std::fmod, std::hypot, std::isnan, std::lgamma, std::log, std::log10, std::log1p, std::log2,
    std::nearbyint, std::nextafter, std::pow, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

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
SORUS_INLINE T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? 0 : a % b;
  } else {
    return fmod(a, b);
  }
}

template <class T>
SORUS_INLINE T floor_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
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

template <class T>
SORUS_INLINE T common_divisor(T a, T b) {
  while (b != 0) {
    const T remainder = truncated_remainder(a, b);
    a = b;
    b = remainder;
  }
  return magnitude(a);
}

// A count that is negative or beyond the width shifts every bit out.
template <class T>
SORUS_INLINE T shifted_left(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? T(wrapping(x) << count) : T(0);
}

template <class T>
SORUS_INLINE T shifted_right(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? x >> count : x >> (8 * sizeof(T) - 1) >> 1;
}

// NOLINTBEGIN(modernize-use-std-numbers): GPU kernels are compiled without <numbers>
constexpr double kPi = 3.141592653589793;
constexpr double kErfSlope = 1.1283791670955126;  // 2 / √π
constexpr double kRootOfHalf = 0.7071067811865476;
constexpr double kNormalPeak = 0.3989422804014327;  // 1 / √(2π)
// NOLINTEND(modernize-use-std-numbers)

template <class T>
SORUS_INLINE T normal_density(T x) {
  return exp(x * x * T(-0.5)) * T(kNormalPeak);
}

template <class T>
SORUS_INLINE T normal_distribution(T x) {
  return erfc(x * T(-kRootOfHalf)) * T(0.5);
}

// GELU's approximation of that function: (1 + tanh(u)) / 2, which is the sigmoid of a cubic 2u.
constexpr double kGeluLinear = 4 * kNormalPeak;
constexpr double kGeluCubic = 0.044715 * kGeluLinear;

template <class T>
SORUS_INLINE T gelu_gate(T x) {
  return T(1) / (T(1) + exp(x * (T(-kGeluLinear) - x * x * T(kGeluCubic))));
}

template <class T>
SORUS_INLINE T tanh_gelu_slope(T x) {
  const T gate = gelu_gate(x);
  const T spread = x * gate * (T(1) - gate);  // 0 before x² can overflow
  return gate + spread * T(kGeluLinear) + spread * x * x * T(3 * kGeluCubic);
}

// Winitzki's approximation, good to three digits, refined by Halley's method.
template <class T>
SORUS_INLINE T inverse_erf(T y) {
  const T size = abs(y);
  if (size == 1) return y * std::numeric_limits<T>::infinity();
  constexpr double kShape = 0.147;
  const T log_tail = log1p(-size * size);
  const T t = T(2 / (kPi * kShape)) + log_tail / 2;
  const T u = -log_tail / T(kShape);
  T x = sqrt(u / (sqrt(t * t + u) + t));
  for (int step = 0; step < (sizeof(T) == 4 ? 2 : 3); ++step) {
    const T excess = size < T(0.5) ? erf(x) - size : (1 - size) - erfc(x);
    x -= excess / (T(kErfSlope) * exp(-x * x) + x * excess);
  }
  return copysign(x, y);
}

// Reflects x to the positive axis, and steps up to where the asymptotic series is exact.
SORUS_INLINE double digamma(double x) {
  double sum = 0;
  if (x < 0) {
    if (x == floor(x)) return std::numeric_limits<double>::quiet_NaN();
    sum = -kPi / tan(kPi * (x - nearbyint(x)));
    x = 1 - x;
  }
  while (x < 16) {
    sum -= 1 / x;
    x += 1;
  }
  const double r = 1 / (x * x);
  const double series = r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * (1. / 240 - r / 132))));
  return sum + log(x) - 0.5 / x - series;
}

// Σ (q + k)^-s for q > 0: ten terms, and the rest by the Euler–Maclaurin formula.
SORUS_INLINE double zeta_series(double s, double q) {
  double sum = 0;
  for (int k = 0; k < 10; ++k) sum += pow(q + k, -s);
  const double a = q + 10;
  // B(2k) / (2k)!, from k = 8 down.
  const double bernoulli[] = {-3617 / 10670622842880000.,
                              1 / 74724249600.,
                              -691 / 1307674368000.,
                              1 / 47900160.,
                              -1 / 1209600.,
                              1 / 30240.,
                              -1 / 720.,
                              1 / 12.};
  double series = 0;
  for (int k = 8; k > 0; --k) {
    series = bernoulli[8 - k] + series * (s + 2 * k - 1) * (s + 2 * k) / (a * a);
  }
  const double scale = pow(a, 1 - s);
  return scale == 0 ? sum : sum + scale * (1 / (s - 1) + (0.5 + series * s / a) / a);
}

SORUS_INLINE double hurwitz_zeta(double s, double q) {
  if (s < 1) return std::numeric_limits<double>::quiet_NaN();
  if (s == 1 || (q <= 0 && q == floor(q))) return std::numeric_limits<double>::infinity();
  if (q > 0) return zeta_series(s, q);
  // The terms below zero are the difference of two series, however many they are.
  const double fraction = q - floor(q);
  return zeta_series(s, fraction) +
         pow(-1., s) * (zeta_series(s, floor(q) + 1 - q) - zeta_series(s, 1 - q));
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
SORUS_UNARY(Gelu, normal_distribution(x) * x);
SORUS_UNARY(TanhGelu, gelu_gate(x) * x);
SORUS_UNARY(Relu6, select(x > T(6), T(6), Relu::apply(x)));
SORUS_UNARY(Imag, x.imag());
SORUS_UNARY(Conj, conj(x));
SORUS_UNARY(Tan, tan(x));
SORUS_UNARY(Asin, asin(x));
SORUS_UNARY(Acos, acos(x));
SORUS_UNARY(Atan, atan(x));
SORUS_UNARY(Sinh, sinh(x));
SORUS_UNARY(Cosh, cosh(x));
SORUS_UNARY(Asinh, asinh(x));
SORUS_UNARY(Acosh, acosh(x));
SORUS_UNARY(Atanh, atanh(x));
SORUS_UNARY(Log2, log2(x));
SORUS_UNARY(Log10, log10(x));
SORUS_UNARY(Erfc, erfc(x));
SORUS_UNARY(Erfinv, inverse_erf(x));
SORUS_UNARY(Lgamma, lgamma(x));
SORUS_UNARY(Digamma, digamma(x));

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
SORUS_BINARY(GeluGrad, (normal_distribution(b) + normal_density(b) * b) * a);
SORUS_BINARY(TanhGeluGrad, tanh_gelu_slope(b) * a);
SORUS_BINARY(Relu6Grad, select(b > T(6), T(0), KeepWherePositive::apply(a, b)));
SORUS_BINARY(Atan2, atan2(a, b));
SORUS_BINARY(Hypot, hypot(a, b));
SORUS_BINARY(Copysign, copysign(a, b));
SORUS_BINARY(Nextafter, nextafter(a, b));
SORUS_BINARY(Zeta, hurwitz_zeta(a, b));
SORUS_BINARY(Fmod, truncated_remainder(a, b));
SORUS_BINARY(Gcd, common_divisor(a, b));
SORUS_BINARY(ShiftLeft, shifted_left(a, b));
SORUS_BINARY(ShiftRight, shifted_right(a, b));
SORUS_BINARY(Complex, T(a.real(), b.real()));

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
