#pragma once

#include "sorus/cuda/kernels/nonzero.h"
#include "sorus/cuda/kernels/scan.cuh"

namespace sorus::cuda {

// This block's tile of the mask. Each warp holds a stretch, as a bit for each element.
struct MaskTile {
  static constexpr int kEach = NonzeroArguments::kEach;

  SORUS_INLINE explicit MaskTile(const NonzeroArguments& a)
      : first(int64_t{blockIdx.x} * NonzeroArguments::kTile + threadIdx.x / kWarp * kWarp * kEach +
              threadIdx.x % kWarp) {
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) rows[i] = position(i) < a.size ? a.mask[position(i)] : 0;
    int count = 0;
    SORUS_UNROLL
    for (unsigned& row : rows) {
      row = __ballot_sync(kAllLanes, row != 0);
      count += __popc(row);
    }
    // Only the last lane counts, so that every lane learns how many come before its warp.
    trues = block_prefix_sum(threadIdx.x % kWarp == kWarp - 1 ? count : 0);
  }

  SORUS_INLINE int64_t position(int i) const { return first + i * kWarp; }

  int64_t first;
  unsigned rows[kEach];
  PrefixSum<int> trues;
};

SORUS_INLINE void count_trues(const NonzeroArguments& a) {
  const MaskTile tile(a);
  if (threadIdx.x == 0) a.starts[blockIdx.x] = tile.trues.total;
}

SORUS_INLINE void list_trues(const NonzeroArguments& a) {
  const MaskTile tile(a);
  int64_t next = tile.trues.before + (a.starts != nullptr ? a.starts[blockIdx.x] : 0);
  SORUS_UNROLL
  for (int i = 0; i < MaskTile::kEach; ++i) {
    const int64_t place = next + lanes_before(tile.rows[i]);
    const bool is_true = (tile.rows[i] >> threadIdx.x % kWarp & 1) != 0;
    if (is_true && place < a.room) a.positions[place] = tile.position(i);
    next += __popc(tile.rows[i]);
  }
}

}  // namespace sorus::cuda
