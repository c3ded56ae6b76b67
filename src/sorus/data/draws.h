#pragma once

#include <cstdint>

#include "sorus/core/philox.h"

namespace sorus::data {

// A Philox stream, read in order. Unlike the standard distributions, it is the same everywhere.
class Draws {
 public:
  explicit Draws(Philox stream) : stream_(stream) {}

  uint64_t next() {
    const uint64_t half = count_ % 2;
    if (half == 0) block_ = stream_.block(count_ / 2);
    ++count_;
    return uint64_t{block_.word[2 * half]} << 32 | block_.word[2 * half + 1];
  }
  // Uniform in [0, bound), with a bias below bound / 2^64.
  uint64_t below(uint64_t bound) { return (static_cast<__uint128_t>(next()) * bound) >> 64; }
  int64_t up_to(int64_t most) { return static_cast<int64_t>(below(most + 1)); }
  // Uniform in [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  Philox stream_;
  Philox::Block block_{};
  uint64_t count_ = 0;
};

}  // namespace sorus::data
