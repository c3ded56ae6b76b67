#pragma once

#include <cstdint>

#include "sorus/core/inline.h"
#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// Each word holds a key, above the position where it was found.
struct KeyedWords {
  uint64_t* words;
  int position_bits;

  SORUS_INLINE int64_t key(int64_t i) const {
    return static_cast<int64_t>(words[i] >> position_bits);
  }
  SORUS_INLINE int64_t position(int64_t i) const {
    return static_cast<int64_t>(words[i] & ((uint64_t{1} << position_bits) - 1));
  }
};

// A block for each tile, and in it a thread for each digit.
struct SortArguments {
  static constexpr int kDigitBits = 8;
  static constexpr int kDigits = 1 << kDigitBits;
  static constexpr int kEach = 16;
  static constexpr int kTile = kThreads * kEach;
  static_assert(kDigits == kThreads);

  const int64_t* keys;
  int64_t limit;
  int64_t count;
  const uint64_t* in;  // null in the first pass, which makes the words from the keys
  KeyedWords out;
  int shift;        // of this pass's digit
  int word_bits;    // those above are 0
  int64_t* counts;  // (digits, tiles)
  int64_t* totals;  // (digits)
};

}  // namespace sorus::cuda
