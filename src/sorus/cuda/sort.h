#pragma once

#include <bit>

#include "sorus/core/tensor.h"
#include "sorus/cuda/kernels/sort.h"

namespace sorus::cuda {

inline int bits_of(int64_t number) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(number)));
}

struct SortedKeys {
  Tensor memory;
  KeyedWords words{};
};

// Sorts row-major int64 keys on the GPU; equal ones keep their order. A key that is not from 0 to
// `limit` counts as `limit`. A few thousand keys take one launch, and more take three for each
// byte of `limit`.
SortedKeys sort_keys(const Tensor& keys, int64_t limit);

}  // namespace sorus::cuda
