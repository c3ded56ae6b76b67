#pragma once

#include <bit>
#include <cstdint>

namespace sorus {

// The 16-bit floats are storage formats: arithmetic on them is done in float32.
// Both round to nearest, ties to even. GPU kernels share this file.

struct Float16 {
  uint16_t bits;

  Float16() = default;
#ifdef __CUDA_ARCH__
  explicit Float16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#else
  explicit Float16(float value) {
    const auto raw = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = raw & 0x7fffffffU;
    uint32_t result = 0;
    if (magnitude >= 0x47800000U) {  // 65536 and beyond, or NaN
      result = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {  // subnormal: adding 0.5 aligns and rounds the mantissa
      result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      result = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(result | ((raw >> 16) & 0x8000U));
  }
  explicit operator float() const {
    const uint32_t sign = (bits & 0x8000U) << 16;
    const uint32_t shifted = (bits & 0x7fffU) << 13;
    const uint32_t magnitude =
        shifted >= 0x0f800000U ? shifted | 0x7f800000U
                               : std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
    return std::bit_cast<float>(sign | magnitude);
  }
#endif
};

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto raw = std::bit_cast<uint32_t>(value);
    const bool is_nan = (raw & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>(is_nan ? 0x7fc0U : (raw + 0x7fffU + ((raw >> 16) & 1U)) >> 16);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

}  // namespace sorus
