#pragma once

// Prefix sums.

#include "sorus/cuda/kernels/block.cuh"
#include "sorus/cuda/kernels/scan.h"

namespace sorus::cuda {

inline constexpr int kWarpsInBlock = kThreads / kWarp;

// How many of the lanes in `mask` come before this one.
SORUS_INLINE int lanes_before(unsigned mask) {
  return __popc(mask & ((1U << threadIdx.x % kWarp) - 1));
}

template <class T>
struct PrefixSum {
  T before;  // over the threads before this one
  T total;
};

// Every thread of a block of kThreads makes this call.
template <class T>
SORUS_INLINE PrefixSum<T> block_prefix_sum(T value) {
  __shared__ T of_warp[kWarpsInBlock];
  const unsigned lane = threadIdx.x % kWarp;
  T through = value;
  SORUS_UNROLL
  for (unsigned distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, through, distance);
    if (lane >= distance) through += earlier;
  }
  __syncthreads();  // an earlier call may still be reading
  if (lane == kWarp - 1) of_warp[threadIdx.x / kWarp] = through;
  __syncthreads();
  PrefixSum<T> sum{through - value, 0};
  SORUS_UNROLL
  for (unsigned warp = 0; warp < kWarpsInBlock; ++warp) {
    if (warp < threadIdx.x / kWarp) sum.before += of_warp[warp];
    sum.total += of_warp[warp];
  }
  return sum;
}

// Replaces each number with the sum of those before it in its row.
SORUS_INLINE void prefix_sums(const ScanArguments& a) {
  constexpr int kEach = 4;
  int64_t* row = a.rows + blockIdx.x * a.length;
  int64_t total = 0;
  for (int64_t start = 0; start < a.length; start += kThreads * kEach) {
    const int64_t first = start + threadIdx.x * kEach;
    int64_t before[kEach];
    int64_t own = 0;
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      before[i] = own;
      own += first + i < a.length ? row[first + i] : 0;
    }
    const PrefixSum<int64_t> sum = block_prefix_sum(own);
    SORUS_UNROLL
    for (int i = 0; i < kEach; ++i) {
      if (first + i < a.length) row[first + i] = total + sum.before + before[i];
    }
    total += sum.total;
  }
  if (a.totals != nullptr && threadIdx.x == 0) a.totals[blockIdx.x] = total;
}

}  // namespace sorus::cuda
