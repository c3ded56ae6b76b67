#pragma once

// A stable radix sort, from the lowest digit up. A pass counts each tile's digits, turns the counts
// into places, and moves the words there. A single tile takes all its passes in shared memory.

#include "sorus/cuda/kernels/scan.cuh"
#include "sorus/cuda/kernels/sort.h"

namespace sorus::cuda {

// The words of this block's tile. Each warp holds a stretch, of which each lane has every 32nd.
class SortTile {
 public:
  static constexpr int kDigits = SortArguments::kDigits;
  static constexpr int kEach = SortArguments::kEach;
  static constexpr int kTile = SortArguments::kTile;

  SORUS_INLINE explicit SortTile(const SortArguments& a) {
    const int64_t first = int64_t{blockIdx.x} * kTile;
    size_ = static_cast<int>(min(a.count - first, int64_t{kTile}));
    const auto* source = a.in != nullptr ? a.in : reinterpret_cast<const uint64_t*>(a.keys);
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) words_[i] = place(i) < size_ ? source[first + place(i)] : 0;
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (a.in == nullptr) {
        const uint64_t key = min(words_[i], static_cast<uint64_t>(a.limit));
        words_[i] = key << a.out.position_bits | static_cast<uint64_t>(first + place(i));
      }
      if (place(i) >= size_) words_[i] = ~uint64_t{0};  // stays behind all others
    }
  }

  SORUS_INLINE static int digit_of(uint64_t word, int shift) {
    return static_cast<int>(word >> shift) & (kDigits - 1);
  }

  SORUS_INLINE int size() const { return size_; }

  template <class Visit>
  SORUS_INLINE void for_each_word(const Visit& visit) const {
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (place(i) < size_) visit(place(i), words_[i]);
    }
  }

  // Orders the tile by one digit. Thread d gets the place of the first word with the digit d.
  SORUS_INLINE int sort_by_digit(int shift) {
    __shared__ int seen[kWarpsInBlock][kDigits];
    __shared__ uint64_t ordered[kTile];
    SORUS_UNROLL
    for (int warp = 0; warp < kWarpsInBlock; ++warp) seen[warp][threadIdx.x] = 0;
    __syncthreads();

    int* const seen_here = seen[threadIdx.x / kWarp];
    int ranks[kEach];  // among the warp's words with the same digit
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (is_beyond(i)) continue;
      const int digit = digit_of(words_[i], shift);
      const unsigned peers = lanes_with(digit);
      ranks[i] = seen_here[digit] + lanes_before(peers);
      __syncwarp();
      if (lanes_before(peers) == 0) seen_here[digit] = ranks[i] + __popc(peers);
      __syncwarp();
    }
    __syncthreads();

    int count = 0;
    SORUS_UNROLL
    for (int warp = 0; warp < kWarpsInBlock; ++warp) count += seen[warp][threadIdx.x];
    const int start = block_prefix_sum(count).before;
    int next = start;
    SORUS_UNROLL
    for (int warp = 0; warp < kWarpsInBlock; ++warp) {
      const int own = seen[warp][threadIdx.x];
      seen[warp][threadIdx.x] = next;
      next += own;
    }
    __syncthreads();

    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (!is_beyond(i)) ordered[seen_here[digit_of(words_[i], shift)] + ranks[i]] = words_[i];
    }
    __syncthreads();
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (!is_beyond(i)) words_[i] = ordered[place(i)];
    }
    return start;
  }

 private:
  SORUS_INLINE static int row_start(int i) { return (threadIdx.x / kWarp * kEach + i) * kWarp; }
  SORUS_INLINE static int place(int i) { return row_start(i) + threadIdx.x % kWarp; }
  // For the whole warp.
  SORUS_INLINE bool is_beyond(int i) const { return row_start(i) >= size_; }

  // By votes, since __match_any_sync takes longer the more digits differ.
  SORUS_INLINE static unsigned lanes_with(int digit) {
    unsigned lanes = kAllLanes;
    SORUS_UNROLL
    for (int bit = 0; bit < SortArguments::kDigitBits; ++bit) {
      const bool is_set = (digit >> bit & 1) != 0;
      const unsigned set = __ballot_sync(kAllLanes, is_set);
      lanes &= is_set ? set : ~set;
    }
    return lanes;
  }

  uint64_t words_[kEach];
  int size_;
};

SORUS_INLINE void sort_one_tile(const SortArguments& a) {
  SortTile tile(a);
  for (int shift = a.shift; shift < a.word_bits; shift += SortArguments::kDigitBits) {
    tile.sort_by_digit(shift);
  }
  tile.for_each_word([&](int place, uint64_t word) { a.out.words[place] = word; });
}

SORUS_INLINE int64_t& count_of_own_digit(const SortArguments& a) {
  return a.counts[int64_t{threadIdx.x} * gridDim.x + blockIdx.x];
}

SORUS_INLINE void count_digits(const SortArguments& a) {
  __shared__ int counts[SortTile::kDigits];
  counts[threadIdx.x] = 0;
  __syncthreads();
  SortTile(a).for_each_word(
      [&](int, uint64_t word) { atomicAdd(&counts[SortTile::digit_of(word, a.shift)], 1); });
  __syncthreads();
  count_of_own_digit(a) = counts[threadIdx.x];
}

// Ordering the tile first lets neighbouring threads write neighbouring words.
SORUS_INLINE void move_by_digit(const SortArguments& a) {
  __shared__ int64_t offsets[SortTile::kDigits];
  SortTile tile(a);
  const int64_t start = block_prefix_sum(a.totals[threadIdx.x]).before + count_of_own_digit(a);
  offsets[threadIdx.x] = start - tile.sort_by_digit(a.shift);
  __syncthreads();
  tile.for_each_word([&](int place, uint64_t word) {
    a.out.words[offsets[SortTile::digit_of(word, a.shift)] + place] = word;
  });
}

}  // namespace sorus::cuda
