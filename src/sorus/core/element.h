#pragma once

// The C++ type behind each dtype.

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "sorus/core/convert.h"
#include "sorus/core/dtype.h"

namespace sorus {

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

}  // namespace sorus
