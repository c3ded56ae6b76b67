#pragma once

// What the kernels that cuda/fused_map.cpp writes are made of.

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/fused_map.h"
#include "sorus/ops/higher_math.h"

namespace sorus::cuda {

template <class T>
SORUS_INLINE T constant_of(const FusedArguments::Input& input) {
  const uint64_t word = input.constant;
  T value;
  memcpy(&value, &word, sizeof value);
  return value;
}

template <class T, int kRank>
SORUS_INLINE const T* address_of(const FusedArguments::Input& input, int64_t pack) {
  int64_t offset = 0;
  SORUS_UNROLL
  for (int axis = 0; axis < kRank - 1; ++axis) {
    offset += input.axes[axis].size.peel(pack) * input.axes[axis].stride;
  }
  return static_cast<const T*>(input.data) + offset + pack * input.axes[kRank - 1].stride;
}

template <class Steps>
SORUS_INLINE void fused_map(const FusedArguments& a) {
  for_each_item(a.packs, [&](int64_t pack) { Steps::run(a, pack); });
}

}  // namespace sorus::cuda
