#pragma once

// Combining within teams whose size, a power of two, is chosen at the launch.

#include "sorus/cuda/kernels/block.cuh"
#include "sorus/cuda/kernels/strided_axes.h"

namespace sorus::cuda {

// Combines the lanes that lie a multiple of `spacing` apart within each stretch of `span` lanes.
template <class T, class Combine>
SORUS_INLINE T lanes_reduce(T value, int spacing, int span, const Combine& combine) {
  SORUS_KEEP_LOOP
  for (int distance = spacing; distance < min(span, kWarp); distance *= 2) {
    value = combine(value, exchange(value, distance));
  }
  return value;
}

// For teams of `size` neighbours. Every member gets the result.
template <class T, class Combine>
SORUS_INLINE T team_reduce(T value, int size, const Combine& combine) {
  value = lanes_reduce(value, 1, size, combine);
  if (size <= kWarp) return value;
  __shared__ T of_warp[kWarp];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  const int warps = size / kWarp;
  __syncthreads();  // an earlier call may still be reading
  if (lane == 0) of_warp[warp] = value;
  __syncthreads();
  return lanes_reduce(of_warp[(warp & -warps) + (lane & (warps - 1))], 1, warps, combine);
}

// For interleaved teams of `size` in a block of kThreads. Only the first member gets the result.
template <class T, class Combine>
SORUS_INLINE T spaced_team_reduce(T value, int size, int spacing, const Combine& combine) {
  const int span = size * spacing;
  const int apart = max(spacing, kWarp);
  value = lanes_reduce(value, spacing, span, combine);
  if (span <= apart) return value;
  __shared__ T of_thread[kThreads];
  __syncthreads();  // an earlier call may still be reading
  of_thread[threadIdx.x] = value;
  __syncthreads();
  if ((threadIdx.x & (span - 1)) < spacing) {
    SORUS_KEEP_LOOP
    for (int distance = apart; distance < span; distance += apart) {
      value = combine(value, of_thread[threadIdx.x + distance]);
    }
  }
  return value;
}

}  // namespace sorus::cuda
