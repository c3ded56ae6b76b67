#pragma once

// Transcendental functions on vectors, within a few units in the last place.

#include <numbers>

#include "sorus/cpu/simd/vec.h"

namespace sorus::cpu::SORUS_ISA {

inline constexpr float kInfinity = __builtin_inff();
// ln 2, split so that a small integer times the first part is exact.
inline constexpr float kLn2High = 355.F / 512;
inline constexpr float kLn2Low = -2.12194440e-4F;

// c0 + c1·x + c2·x² + ...
template <class... Rest>
SORUS_INLINE Vec polynomial([[maybe_unused]] Vec x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return polynomial(x, rest...) * x + c0;
  }
}

SORUS_INLINE Vec magnitude(Vec x) { return Vec::from_bits(x.bits() & INT32_MAX); }
SORUS_INLINE Vec with_sign_of(Vec positive, Vec x) {
  return Vec::from_bits(positive.bits() | (x.bits() & INT32_MIN));
}
// NaN stays.
SORUS_INLINE Vec clamped(Vec x, float low, float high) {
  return select(x < low, low, select(x > high, high, x));
}

// e^x as (1 + fraction) · low · high. The power of two is split so that it can be subnormal or
// just overflow.
struct Exponential {
  Vec fraction;
  Vec low;
  Vec high;

  SORUS_INLINE explicit Exponential(Vec x) {
    const Vec rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
    const Vec shifted = x * std::numbers::log2e_v<float> + rounder;
    const Vec n = shifted - rounder;
    const Vec r = x - n * kLn2High - n * kLn2Low;
    fraction =
        r + r * r * polynomial(r, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040);
    const Ints biased = ((shifted.bits() & 0x1ff) + 254) & 0x1ff;  // n + 2 · 127
    low = Vec::from_bits((biased >> 1) << 23);
    high = Vec::from_bits((biased - (biased >> 1)) << 23);
  }

  SORUS_INLINE Vec value() const { return (fraction * low + low) * high; }
};

SORUS_INLINE Vec exp(Vec x) { return Exponential(clamped(x, -105, 89)).value(); }

// In half the operations, for x up to 1. What would be subnormal, and slow to compute with, is 0.
SORUS_INLINE Vec exp_of_negative(Vec x) {
  const Vec rounder = 0x1.8p23F + 127;  // leaves the biased exponent in the low bits
  const Vec shifted = x * std::numbers::log2e_v<float> + rounder;
  const Vec n = shifted - rounder;
  const Vec r = x - n * kLn2High - n * kLn2Low;
  const Vec mantissa = polynomial(r, 1.F, 1.F, 0.499999934F, 0.166665205F, 0.0416683884F,
                                  0.00836872791F, 0.00138146356F);
  return select(x < -87.F, 0.F, mantissa * Vec::from_bits(shifted.bits() << 23));
}

SORUS_INLINE Vec expm1(Vec x) {
  const Exponential e(clamped(x, -20, 89));
  const Vec power = e.low * e.high;
  return select(x > 20.F, e.value(), e.fraction * power + (power - 1.F));
}

SORUS_INLINE Vec log(Vec x) {
  const Ints is_subnormal = x < 0x1p-126F;
  const Ints bits = magnitude(select(is_subnormal, x * 0x1p23F, x)).bits();
  const Ints exponent = (bits - 0x3f3504f3) >> 23;  // leaves a mantissa from √½ to √2
  const Vec f = Vec::from_bits(bits - exponent * (1 << 23)) - 1.F;
  const Vec n = __builtin_convertvector(exponent - (is_subnormal & 23), Floats);
  const Vec s = f / (f + 2.F);  // log(1 + f) = 2 artanh(s)
  const Vec tail = s * s * polynomial(s * s, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9);
  const Vec result = n * kLn2High + (f - (s * (f - tail) - n * kLn2Low));
  const Vec special = select(x == 0.F, -kInfinity, select(x < 0.F, __builtin_nanf(""), x));
  return select((x > 0.F) & (x < kInfinity), result, special);
}

SORUS_INLINE Vec log1p(Vec x) {
  // The quotient makes up for what rounding 1 + x lost.
  const Vec u = x + 1.F;
  return select((u == 1.F) | (u == kInfinity), x, log(u) * (x / (u - 1.F)));
}

SORUS_INLINE Vec tanh(Vec x) {
  const Vec t = expm1(clamped(magnitude(x), 0, 10) * 2.F);
  return with_sign_of(t / (t + 2.F), x);
}

// Fits of erf(x) / x below 1, and of log(erfc(x)) from 1 to 4.
SORUS_INLINE Vec erf(Vec x) {
  const Vec a = clamped(magnitude(x), 0, 4);
  const Vec near = a * polynomial(a * a, 1.12837917F, -0.376126260F, 0.112835944F, -0.0268542115F,
                                  0.00518908724F, -0.000801686430F, 7.87587487e-5F);
  const Vec far =
      1.F - exp(polynomial(a - 1.F, -1.84960555F, -2.63896556F, -0.843130543F, -0.0414556692F,
                           0.00981728839F, -0.00177260206F, 0.000171523692F));
  return with_sign_of(select(a < 1.F, near, far), x);
}

SORUS_INLINE Vec normal_density(Vec x) {
  return exp_of_negative(x * x * -0.5F) * static_cast<float>(math::kNormalPeak);
}

// The tail is the density times a fit of Mills' ratio, so it keeps its relative accuracy, and
// GELU's gradient needs one exponential.
SORUS_INLINE Vec normal_distribution(Vec x) {
  const Vec t = 1.F / (magnitude(x) * 0.3125F + 1.F);
  const Vec tail = exp_of_negative(x * x * -0.5F) * t *
                   polynomial(t, 0.124665288F, 0.124860729F, 0.109923449F, 0.10461933F,
                              -0.00312213205F, 0.138911762F, -0.13500282F, 0.0351444952F);
  return select(x < 0.F, tail, 1.F - tail);
}

}  // namespace sorus::cpu::SORUS_ISA
