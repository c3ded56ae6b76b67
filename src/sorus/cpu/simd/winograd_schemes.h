#pragma once

// Winograd's transforms along one axis, for a filter of three taps. A scheme takes `kSource`
// pixels and the filter to `kPoints` values each, and their products to `kTarget` pixels.
//
// The points are 0, ±a, ±b and infinity. With 5/8 and 3/2 in place of the usual 1 and 2, rounding
// errors are several times smaller, and fused multiply-adds make the factors free.

#include "sorus/cpu/simd/vec.h"

namespace sorus::cpu::SORUS_ISA::winograd {

inline constexpr float kA = 0.625F;
inline constexpr float kB = 1.5F;
inline constexpr float kA2 = kA * kA;
inline constexpr float kB2 = kB * kB;

// Five pixels times the coefficients of (x² - a²)(x² - b²).
SORUS_INLINE Vec quartic(const Vec* d) { return d[4] - (kA2 + kB2) * d[2] + kA2 * kB2 * d[0]; }

// From five pixels to the points a, -a, b, -b and infinity.
SORUS_INLINE void five_points(const Vec* d, Vec* to) {
  const Vec odd_a = d[3] - kB2 * d[1];
  const Vec even_a = d[2] - kB2 * d[0];
  const Vec odd_b = d[3] - kA2 * d[1];
  const Vec even_b = d[2] - kA2 * d[0];
  to[0] = odd_a + kA * even_a;
  to[1] = odd_a - kA * even_a;
  to[2] = odd_b + kB * even_b;
  to[3] = odd_b - kB * even_b;
  to[4] = quartic(d);
}

// From those five points to four pixels, which are `step` apart.
SORUS_INLINE void four_pixels(const Vec* m, Vec* y, int step = 1) {
  const Vec sum_a = m[0] + m[1];
  const Vec gap_a = m[0] - m[1];
  const Vec sum_b = m[2] + m[3];
  const Vec gap_b = m[2] - m[3];
  y[0] = sum_a + sum_b;
  y[step] = kA * gap_a + kB * gap_b;
  y[2 * step] = kA2 * sum_a + kB2 * sum_b;
  y[3 * step] = m[4] + kA2 * kA * gap_a + kB2 * kB * gap_b;
}

SORUS_INLINE void four_pixels_adjoint(const Vec* y, Vec* m) {
  const Vec even_a = y[0] + kA2 * y[2];
  const Vec odd_a = y[1] + kA2 * y[3];
  const Vec even_b = y[0] + kB2 * y[2];
  const Vec odd_b = y[1] + kB2 * y[3];
  m[0] = even_a + kA * odd_a;
  m[1] = even_a - kA * odd_a;
  m[2] = even_b + kB * odd_b;
  m[3] = even_b - kB * odd_b;
  m[4] = y[3];
}

// F(4, 3): four pixels from 6 products rather than 12.
struct Dense {
  static constexpr int kSource = 6, kSourceStep = 4, kPoints = 6, kTarget = 4;
  static constexpr float kScale0 = 1 / (kA2 * kB2);
  static constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));

  SORUS_INLINE static void source(const Vec* d, Vec* to) {
    to[0] = quartic(d);
    five_points(d + 1, to + 1);
  }
  SORUS_INLINE static void filter(const Vec* g, Vec* u) {
    const Vec even_a = kScaleA * g[0] + kScaleA * kA2 * g[2];
    const Vec even_b = kScaleB * g[0] + kScaleB * kB2 * g[2];
    u[0] = kScale0 * g[0];
    u[1] = even_a + kScaleA * kA * g[1];
    u[2] = even_a - kScaleA * kA * g[1];
    u[3] = even_b + kScaleB * kB * g[1];
    u[4] = even_b - kScaleB * kB * g[1];
    u[5] = g[2];
  }
  SORUS_INLINE static void target(const Vec* m, Vec* y) {
    four_pixels(m + 1, y);
    y[0] = y[0] + m[0];
  }
  SORUS_INLINE static void filter_adjoint(const Vec* u, Vec* g) {
    const Vec sum_a = u[1] + u[2];
    const Vec sum_b = u[3] + u[4];
    g[0] = kScale0 * u[0] + kScaleA * sum_a + kScaleB * sum_b;
    g[1] = kScaleA * kA * (u[1] - u[2]) + kScaleB * kB * (u[3] - u[4]);
    g[2] = u[5] + kScaleA * kA2 * sum_a + kScaleB * kB2 * sum_b;
  }
  SORUS_INLINE static void target_adjoint(const Vec* y, Vec* m) {
    m[0] = y[0];
    four_pixels_adjoint(y, m + 1);
  }
};

// With stride 2, the outer taps meet the even pixels, which is F(4, 2), and the middle tap meets
// the odd ones: 5 + 4 products rather than 12.
struct Strided {
  static constexpr int kSource = 9, kSourceStep = 8, kPoints = 9, kTarget = 4;
  static constexpr float kScaleA = 1 / (2 * kA * (kA2 - kB2));
  static constexpr float kScaleB = 1 / (2 * kB * (kB2 - kA2));

  SORUS_INLINE static void source(const Vec* d, Vec* to) {
    const Vec even[] = {d[0], d[2], d[4], d[6], d[8]};
    five_points(even, to);
    for (int i = 0; i < 4; ++i) to[5 + i] = d[2 * i + 1];
  }
  SORUS_INLINE static void filter(const Vec* g, Vec* u) {
    u[0] = kScaleA * kA * g[2] + kScaleA * g[0];
    u[1] = kScaleA * kA * g[2] - kScaleA * g[0];
    u[2] = kScaleB * kB * g[2] + kScaleB * g[0];
    u[3] = kScaleB * kB * g[2] - kScaleB * g[0];
    u[4] = g[2];
    for (int i = 0; i < 4; ++i) u[5 + i] = g[1];
  }
  SORUS_INLINE static void target(const Vec* m, Vec* y) {
    four_pixels(m, y);
    for (int i = 0; i < 4; ++i) y[i] = y[i] + m[5 + i];
  }
  SORUS_INLINE static void filter_adjoint(const Vec* u, Vec* g) {
    g[0] = kScaleA * (u[0] - u[1]) + kScaleB * (u[2] - u[3]);
    g[1] = (u[5] + u[6]) + (u[7] + u[8]);
    g[2] = u[4] + kScaleA * kA * (u[0] + u[1]) + kScaleB * kB * (u[2] + u[3]);
  }
  SORUS_INLINE static void target_adjoint(const Vec* y, Vec* m) {
    four_pixels_adjoint(y, m);
    for (int i = 0; i < 4; ++i) m[5 + i] = y[i];
  }
};

// The input's gradient is a convolution with the filter reversed.
template <class Scheme>
struct Reversed : Scheme {
  SORUS_INLINE static void filter(const Vec* g, Vec* u) {
    const Vec reversed[] = {g[2], g[1], g[0]};
    Scheme::filter(reversed, u);
  }
};

// With stride 2, its pixels take turns to gather from the outer taps and from the middle one. The
// padding's parity says which comes first.
template <int kParity>
struct Interleaved : Reversed<Strided> {
  static constexpr int kSource = 5, kSourceStep = 4, kTarget = 8;

  SORUS_INLINE static void source(const Vec* d, Vec* to) {
    five_points(d, to);
    for (int i = 0; i < 4; ++i) to[5 + i] = d[i + 1 - kParity];
  }
  SORUS_INLINE static void target(const Vec* m, Vec* y) {
    four_pixels(m, y + kParity, 2);
    for (int i = 0; i < 4; ++i) y[2 * i + 1 - kParity] = m[5 + i];
  }
};

}  // namespace sorus::cpu::SORUS_ISA::winograd
