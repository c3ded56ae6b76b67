#pragma once

// Conversions between the types of elements. GPU kernels share this file.

#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "sorus/core/half.h"

namespace sorus {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

template <class T>
concept HalfElement = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
concept ComplexElement = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;

// Defined for every value, unlike a plain cast: a float outside int64 (or NaN) gives int64's
// lowest value, integers then wrap to the narrower type, and complex numbers lose their imaginary
// part.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (HalfElement<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From(0);
  } else if constexpr (ComplexElement<From> && !ComplexElement<To>) {
    return convert<To>(value.real());
  } else if constexpr (ComplexElement<To> && !ComplexElement<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (HalfElement<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= 0 && value < From(0x1p64)) {
      return static_cast<To>(value);
    }
    const bool fits = value >= From(-0x1p63) && value < From(0x1p63);
    return static_cast<To>(fits ? static_cast<int64_t>(value)
                                : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace sorus
