#pragma once

// Arithmetic on all lanes of a pack.

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/ops/element_math.h"

namespace sorus::cuda {

template <class To, class From, int kWidth>
SORUS_INLINE Pack<To, kWidth> converted(Pack<From, kWidth> pack) {
  Pack<To, kWidth> result;
  SORUS_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) result[lane] = To(pack[lane]);
  return result;
}

template <class Sum, class T, int kWidth>
SORUS_INLINE void add_to(Pack<Sum, kWidth>& sum, Pack<T, kWidth> term) {
  SORUS_UNROLL
  for (int lane = 0; lane < kWidth; ++lane)
    sum[lane] = math::Add::apply(sum[lane], Sum(term[lane]));
}

}  // namespace sorus::cuda
