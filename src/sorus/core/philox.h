#pragma once

#include <cstdint>

#include "sorus/core/inline.h"

namespace sorus {

// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011). Any block of
// any stream can be computed on its own, so draws do not depend on the device or the thread count.
struct Philox {
  uint64_t seed;
  uint64_t stream;

  struct Block {
    uint32_t word[4];
  };

  SORUS_INLINE constexpr Block block(uint64_t number) const {
    auto a = static_cast<uint32_t>(number);
    auto b = static_cast<uint32_t>(number >> 32);
    auto c = static_cast<uint32_t>(stream);
    auto d = static_cast<uint32_t>(stream >> 32);
    auto key0 = static_cast<uint32_t>(seed);
    auto key1 = static_cast<uint32_t>(seed >> 32);
    SORUS_UNROLL
    for (int round = 0; round < 10; ++round) {
      const uint64_t left = uint64_t{0xD2511F53U} * a;
      const uint64_t right = uint64_t{0xCD9E8D57U} * c;
      a = static_cast<uint32_t>(right >> 32) ^ b ^ key0;
      b = static_cast<uint32_t>(right);
      c = static_cast<uint32_t>(left >> 32) ^ d ^ key1;
      d = static_cast<uint32_t>(left);
      key0 += 0x9E3779B9U;
      key1 += 0xBB67AE85U;
    }
    return {{a, b, c, d}};
  }
};

}  // namespace sorus
