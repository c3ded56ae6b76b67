#pragma once

// What most kernels need: their place in the grid, and wide loads and stores.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "sorus/core/convert.h"
#include "sorus/core/inline.h"
#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

SORUS_INLINE int64_t thread_in_grid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
SORUS_INLINE int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }

// Shares out 0 to count - 1 over a grid of any size.
template <class Visit>
SORUS_INLINE void for_each_item(int64_t count, const Visit& visit) {
  SORUS_KEEP_LOOP
  for (int64_t i = thread_in_grid(); i < count; i += threads_in_grid()) visit(i);
}

// The type in which arithmetic on T is done.
template <class T>
using Wide = std::conditional_t<HalfElement<T>, float, T>;

// Elements that move in one access, from an address that is a multiple of their joint size.
template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T lane[kWidth];

  SORUS_INLINE T& operator[](int i) { return lane[i]; }
  SORUS_INLINE const T& operator[](int i) const { return lane[i]; }
};

template <int kWidth, class T>
SORUS_INLINE Pack<T, kWidth> load(const T* address) {
  return *reinterpret_cast<const Pack<T, kWidth>*>(address);
}

template <int kWidth, class T>
SORUS_INLINE void store(T* address, const Pack<T, kWidth>& pack) {
  *reinterpret_cast<Pack<T, kWidth>*>(address) = pack;
}

// Lets a generated entry point name the struct that a kernel takes.
template <class Arguments>
Arguments arguments_of(void (*kernel)(const Arguments&));

}  // namespace sorus::cuda
