#pragma once

#include <cstdint>

#include "sorus/core/inline.h"
#include "sorus/core/philox.h"

namespace sorus::backend {

// What dropout multiplies element i by, given word i of its stream. GPU kernels share this file.
struct DropoutRule {
  Philox generator;
  uint32_t least_kept;  // of a word's upper 24 bits
  double scale;

  // An element is kept if the float32 that `uniform_from` makes of its word is at least p.
  static DropoutRule of(const uint64_t* key, double p) {
    const float bound = static_cast<float>(p) * 0x1p24F;
    const auto whole = static_cast<uint32_t>(bound);
    return {{key[0], key[1]}, whole + (static_cast<float>(whole) < bound), p < 1 ? 1 / (1 - p) : 0};
  }

  template <class T>
  SORUS_INLINE T factor(uint32_t word) const {
    return word >> 8 >= least_kept ? static_cast<T>(scale) : T(0);
  }
};

}  // namespace sorus::backend
