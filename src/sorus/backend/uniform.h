#pragma once

#include <cstdint>
#include <type_traits>

#include "sorus/core/inline.h"

namespace sorus::backend {

// An element of prim::random_uniform, from as many words as it has. GPU kernels share this file.
template <class T>
SORUS_INLINE T uniform_from(const uint32_t* words) {
  if constexpr (std::is_same_v<T, float>) {
    return static_cast<float>(static_cast<int32_t>(words[0] >> 8)) * 0x1p-24F;
  } else {
    const uint64_t bits = uint64_t{words[1]} << 32 | words[0];
    return std::is_same_v<T, double> ? T(static_cast<double>(bits >> 11) * 0x1p-53) : T(bits);
  }
}

}  // namespace sorus::backend
