#pragma once

// The C++ type behind each dtype, and the conversions between them.

#include <complex>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include "sorus/core/dtype.h"
#include "sorus/core/half.h"

namespace sorus {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

template <class T>
concept HalfElement = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
concept ComplexElement = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;

namespace detail {

// In the order of DType.
using Elements = std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                            uint64_t, Float16, BFloat16, float, double, Complex64, Complex128>;

template <class T, size_t I = 0>
consteval DType find_dtype() {
  if constexpr (std::is_same_v<T, std::tuple_element_t<I, Elements>>) {
    return static_cast<DType>(I);
  } else {
    return find_dtype<T, I + 1>();
  }
}

}  // namespace detail

template <class T>
inline constexpr DType dtype_of = detail::find_dtype<T>();

// Calls `body.template operator()<T>()` for the one of the listed types that is `dtype`, which the
// caller guarantees: visit_among<float, double>(dtype, [&]<class T>() { ... }).
template <class First, class... Rest, class Body>
decltype(auto) visit_among([[maybe_unused]] DType dtype, Body&& body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != dtype_of<First>) return visit_among<Rest...>(dtype, body);
  }
  return body.template operator()<First>();
}

// The same over every dtype.
template <class Body>
decltype(auto) visit_dtype(DType dtype, Body&& body) {
  return [&]<class... T>(std::type_identity<std::tuple<T...>>) -> decltype(auto) {
    return visit_among<T...>(dtype, body);
  }(std::type_identity<detail::Elements>());
}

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
