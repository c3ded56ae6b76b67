#pragma once

// The products that cuBLASLt does not take: integers, above all.

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/product.h"

namespace sorus::cuda {

inline constexpr int kTileDepth = 16;    // terms of the sums that are in shared memory together
inline constexpr int kTileThreads = 16;  // along each side of a tile
inline constexpr int kPatch = kProductTile / kTileThreads;  // the side of one thread's share
static_assert(kTileThreads * kTileThreads == kThreads);

// As on the CPU. Integers are unsigned, so that their sums wrap.
template <class T>
using ProductSum = std::conditional_t<std::is_integral_v<T>,
                                      std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>,
                                      std::conditional_t<ComplexElement<T>, Complex128, Wide<T>>>;

// By term, and then by row of a or column of b. The spare column spreads a term over the banks.
template <class T>
using Panel = ProductSum<T>[kTileDepth][kProductTile + 1];

// Reads a panel from the given place and term on, with zeros past `places` and `terms`.
// Neighbouring threads read along a line.
template <class T>
SORUS_INLINE void load_panel(Panel<T>& panel, const Matrices& matrices, bool lines_hold_terms,
                             int64_t first_place, int64_t places, int64_t first_term,
                             int64_t terms) {
  const T* matrix = static_cast<const T*>(matrices.data) + blockIdx.y * matrices.batch_stride;
  for (int i = threadIdx.x; i < kTileDepth * kProductTile; i += kThreads) {
    const int row = lines_hold_terms ? i % kTileDepth : i / kProductTile;
    const int column = lines_hold_terms ? i / kTileDepth : i % kProductTile;
    const int64_t term = first_term + row;
    const int64_t place = first_place + column;
    const int64_t offset = lines_hold_terms ? place * matrices.line_stride + term
                                            : term * matrices.line_stride + place;
    panel[row][column] =
        place < places && term < terms ? convert<ProductSum<T>>(matrix[offset]) : ProductSum<T>(0);
  }
}

template <class T>
SORUS_INLINE void multiply_tile(const Product& p, int64_t top, int64_t left) {
  using Sum = ProductSum<T>;
  __shared__ Panel<T> a;
  __shared__ Panel<T> b;
  const int y = threadIdx.x / kTileThreads;
  const int x = threadIdx.x % kTileThreads;

  Sum sums[kPatch * kPatch] = {};
  for (int64_t first = 0; first < p.k; first += kTileDepth) {
    load_panel<T>(a, p.a, !p.a.is_transposed, top, p.m, first, p.k);
    load_panel<T>(b, p.b, p.b.is_transposed, left, p.n, first, p.k);
    __syncthreads();
    for (int term = 0; term < kTileDepth && top + y < p.m && left + x < p.n; ++term) {
      SORUS_UNROLL
      for (int i = 0; i < kPatch * kPatch; ++i) {
        sums[i] += a[term][y + i / kPatch * kTileThreads] * b[term][x + i % kPatch * kTileThreads];
      }
    }
    __syncthreads();
  }

  const T* bias = static_cast<const T*>(p.bias);
  T* result = static_cast<T*>(p.result) + blockIdx.y * p.m * p.n;
  SORUS_UNROLL
  for (int i = 0; i < kPatch * kPatch; ++i) {
    const int64_t row = top + y + i / kPatch * kTileThreads;
    const int64_t column = left + x + i % kPatch * kTileThreads;
    if (row >= p.m || column >= p.n) continue;
    if (bias != nullptr) sums[i] += convert<Sum>(bias[column]);
    result[row * p.n + column] = convert<T>(sums[i]);
  }
}

// The grid has a row for each matrix of the batch.
template <class T>
void product(const Product& p) {
  const int64_t across = (p.n + kProductTile - 1) / kProductTile;
  for (int64_t tile = blockIdx.x; tile / across * kProductTile < p.m; tile += gridDim.x) {
    multiply_tile<T>(p, tile / across * kProductTile, tile % across * kProductTile);
  }
}

}  // namespace sorus::cuda
