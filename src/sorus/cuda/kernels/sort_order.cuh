#pragma once

#include "sorus/backend/sort_key.h"
#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/sort_order.h"

namespace sorus::cuda {

// The number of the element that is in place i so far.
SORUS_INLINE int64_t element_at(const OrderArguments& a, int64_t i) {
  return a.earlier != nullptr ? a.earlier[a.sorted.position(i)] : i;
}

template <class T>
SORUS_INLINE void next_key_parts(const OrderArguments& a) {
  constexpr int kBits = 8 * sizeof(T);
  for_each_item(a.count, [&](int64_t i) {
    const int64_t element = element_at(a, i);
    const auto row = static_cast<uint64_t>(a.length.quotient(element));
    const uint64_t key = backend::sort_key(static_cast<const T*>(a.values)[element], a.descending);
    // In two steps, since a shift by 64 is undefined.
    const uint64_t part = a.shift < kBits ? row << (kBits - a.shift - 1) << 1 | key >> a.shift
                                          : row >> (a.shift - kBits);
    a.out[i] = element;
    a.keys[i] = static_cast<int64_t>(part) & a.mask;
  });
}

SORUS_INLINE void positions_in_rows(const OrderArguments& a) {
  for_each_item(a.count, [&](int64_t i) {
    int64_t row = i;
    const int64_t place = a.kept.peel(row);
    const int64_t start = row * a.length.divisor;
    a.out[i] = element_at(a, start + place) - start;
  });
}

}  // namespace sorus::cuda
