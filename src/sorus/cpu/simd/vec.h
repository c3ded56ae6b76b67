#pragma once

// A vector of floats as wide as the instruction set that this file is compiled for.

#include <cstdint>
#include <utility>

#include "sorus/ops/element_math.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace sorus::cpu::SORUS_ISA {

#if defined(__AVX512F__)
inline constexpr int kWidth = 16;
#elif defined(__AVX2__)
inline constexpr int kWidth = 8;
#else
inline constexpr int kWidth = 4;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

using Floats = float __attribute__((vector_size(4 * kWidth)));
// Also the result of a comparison: all ones in the lanes where it holds.
using Ints = int32_t __attribute__((vector_size(4 * kWidth)));
// Clang heeds these attributes only beside the name.
using UnalignedFloats [[gnu::aligned(4), gnu::may_alias]] = Floats;
static_assert(alignof(UnalignedFloats) == 4);

SORUS_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

template <int... kLanes>
SORUS_INLINE Ints numbered(std::integer_sequence<int, kLanes...>) {
  return Ints{kLanes...};
}
SORUS_INLINE Ints first_lanes(int64_t count) {
  return numbered(std::make_integer_sequence<int, kWidth>()) < static_cast<int32_t>(count);
}

struct Vec {
  Floats lanes;

  Vec() = default;
  SORUS_INLINE Vec(Floats value) : lanes(value) {}
  SORUS_INLINE Vec(float value) : lanes(value - Floats{}) {}

  SORUS_INLINE static Vec from_bits(Ints bits) { return __builtin_bit_cast(Floats, bits); }
  SORUS_INLINE Ints bits() const { return __builtin_bit_cast(Ints, lanes); }

  SORUS_INLINE static Vec load(const float* from) {
    return Floats(*reinterpret_cast<const UnalignedFloats*>(from));
  }
  SORUS_INLINE void store(float* to) const { *reinterpret_cast<UnalignedFloats*>(to) = lanes; }

  // These touch only the first `count` floats, or a whole vector if there are more. The lanes that
  // are not loaded hold 0.
  SORUS_INLINE static Vec load(const float* from, int64_t count) {
    if (count >= kWidth) return load(from);
#if defined(__AVX512F__)
    return Floats(_mm512_maskz_loadu_ps((1U << count) - 1, from));
#elif defined(__AVX2__)
    return Floats(_mm256_maskload_ps(from, __m256i(first_lanes(count))));
#else
    return Floats{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
  }
  SORUS_INLINE void store(float* to, int64_t count) const {
    if (count >= kWidth) {
      store(to);
      return;
    }
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (1U << count) - 1, lanes);
#else
    // AVX's masked store is very slow on AMD processors.
    const Floats copy = lanes;
    const auto* from = reinterpret_cast<const char*>(&copy);
#pragma GCC unroll 3
    for (int piece = kWidth / 2; piece > 0; piece /= 2) {
      if ((count & piece) == 0) continue;
      __builtin_memcpy(to, from, sizeof(float) * piece);
      to += piece;
      from += sizeof(float) * piece;
    }
#endif
  }
};

SORUS_INLINE Vec operator-(Vec a) { return -a.lanes; }
SORUS_INLINE Vec operator+(Vec a, Vec b) { return a.lanes + b.lanes; }
SORUS_INLINE Vec operator-(Vec a, Vec b) { return a.lanes - b.lanes; }
SORUS_INLINE Vec operator*(Vec a, Vec b) { return a.lanes * b.lanes; }
SORUS_INLINE Vec operator/(Vec a, Vec b) { return a.lanes / b.lanes; }
SORUS_INLINE Ints operator==(Vec a, Vec b) { return a.lanes == b.lanes; }
SORUS_INLINE Ints operator!=(Vec a, Vec b) { return a.lanes != b.lanes; }
SORUS_INLINE Ints operator<(Vec a, Vec b) { return a.lanes < b.lanes; }
SORUS_INLINE Ints operator>(Vec a, Vec b) { return a.lanes > b.lanes; }
SORUS_INLINE Vec select(Ints mask, Vec a, Vec b) { return mask ? a.lanes : b.lanes; }

SORUS_INLINE Vec sqrt(Vec x) {
#if defined(__AVX512F__)
  return Floats(_mm512_maskz_sqrt_ps(0xffff, x.lanes));
#elif defined(__AVX2__)
  return Floats(_mm256_sqrt_ps(x.lanes));
#elif defined(__aarch64__)
  return Floats(vsqrtq_f32(x.lanes));
#else
  for (int i = 0; i < kWidth; ++i) x.lanes[i] = __builtin_sqrtf(x.lanes[i]);
  return x;
#endif
}

// A bit for each lane, from the lowest. NaN is not zero.
SORUS_INLINE uint32_t nonzero_lanes(Vec x) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(x.lanes, Floats{}, _CMP_NEQ_UQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(Vec::from_bits(x != 0.F).lanes);
#else
  const Ints bits = (x != 0.F) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

// a0 b0 a1 b1 ..., from the lower halves or the upper ones.
template <bool kUpper, int... kLanes>
SORUS_INLINE Vec interleaved(Vec a, Vec b, std::integer_sequence<int, kLanes...>) {
  constexpr int kFirst = kUpper ? kWidth / 2 : 0;
#ifdef __clang__
  return __builtin_shufflevector(a.lanes, b.lanes, (kFirst + kLanes / 2 + kLanes % 2 * kWidth)...);
#else
  return __builtin_shuffle(a.lanes, b.lanes, Ints{(kFirst + kLanes / 2 + kLanes % 2 * kWidth)...});
#endif
}
template <bool kUpper>
SORUS_INLINE Vec interleaved(Vec a, Vec b) {
  return interleaved<kUpper>(a, b, std::make_integer_sequence<int, kWidth>());
}

// Combines all lanes with a binary function from element_math.h.
template <class Function>
SORUS_INLINE float across_lanes(Vec x) {
#pragma GCC unroll 4
  for (int left = kWidth; left > 1; left /= 2) {
    x = Function::apply(interleaved<false>(x, x), interleaved<true>(x, x));
  }
  return x.lanes[0];
}

// Calls body(i, count) for each vector of [first, last), with `count` constant for the whole ones.
template <class Body>
SORUS_INLINE void for_each_vector(int64_t first, int64_t last, const Body& body) {
  int64_t i = first;
  for (; i + kWidth <= last; i += kWidth) body(i, std::integral_constant<int64_t, kWidth>());
  if (i < last) body(i, last - i);
}

}  // namespace sorus::cpu::SORUS_ISA
