#pragma once

// Threads working together. Every thread of the warp or block must make each of these calls, and
// blockDim.x is a multiple of 32. The order of combining is fixed, so results repeat.

#include <bit>

#include "sorus/cuda/kernels/basics.cuh"

namespace sorus::cuda {

inline constexpr unsigned kAllLanes = 0xffffffffU;

// The value of the lane whose number differs in the bits of `distance`. T is made of 32-bit words.
template <class T>
SORUS_INLINE T exchange(T value, int distance) {
  struct Words {
    unsigned word[sizeof(T) / 4];
  } words = std::bit_cast<Words>(value);
  SORUS_UNROLL
  for (unsigned& word : words.word) word = __shfl_xor_sync(kAllLanes, word, distance);
  return std::bit_cast<T>(words);
}

// Combines each group of kLanes neighbours. `combine` is commutative, so all of them get the same.
template <int kLanes = kWarp, class T, class Combine>
SORUS_INLINE T warp_reduce(T value, const Combine& combine) {
  SORUS_UNROLL
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = combine(value, exchange(value, distance));
  }
  return value;
}

// Every thread gets the result. `identity` is the value that changes nothing.
template <class T, class Combine>
SORUS_INLINE T block_reduce(T value, T identity, const Combine& combine) {
  __shared__ T of_warp[kWarp];
  const unsigned lane = threadIdx.x % kWarp;
  value = warp_reduce(value, combine);
  __syncthreads();  // an earlier call may still be reading
  if (lane == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  return warp_reduce(lane < blockDim.x / kWarp ? of_warp[lane] : identity, combine);
}

// True in the last of `blocks` blocks to get here, which then sees all that the others wrote, if it
// reads with `load_fresh`. The counter starts at zero, and ends so.
SORUS_INLINE bool is_last_block(uint32_t* counter, uint32_t blocks) {
  __threadfence();
  __syncthreads();
  const bool is_last = threadIdx.x == 0 && atomicInc(counter, blocks - 1) == blocks - 1;
  if (__syncthreads_or(is_last) == 0) return false;
  __threadfence();
  return true;
}

// Reads past this multiprocessor's own cache, which other blocks' writes do not reach.
template <class T>
SORUS_INLINE T load_fresh(const T* address) {
  struct Words {
    unsigned word[sizeof(T) / 4];
  } words;
  SORUS_UNROLL
  for (unsigned i = 0; i < sizeof(T) / 4; ++i) {
    words.word[i] = __ldcg(reinterpret_cast<const unsigned*>(address) + i);
  }
  return std::bit_cast<T>(words);
}

}  // namespace sorus::cuda
