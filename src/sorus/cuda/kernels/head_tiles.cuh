#pragma once

// Products of square tiles of attention's heads. The block's threads form a square too, and each
// holds a patch of 4 by 4 results. Every thread of the block must make each call that takes a tile.

#include "sorus/cuda/kernels/attention.h"
#include "sorus/cuda/kernels/basics.cuh"

namespace sorus::cuda {

inline constexpr int kSide = kScoreTile / 4;  // in threads, or in packs
static_assert(kSide * kSide == kThreads);

using Four = Pack<float, 4>;
using Patch = Pack<Four, 4>;

SORUS_INLINE int patch_row() { return threadIdx.x / kSide * 4; }
SORUS_INLINE int patch_column() { return threadIdx.x % kSide * 4; }

template <class Visit>
SORUS_INLINE void for_each_in_patch(const Visit& visit) {
  SORUS_UNROLL
  for (int i = 0; i < 16; ++i) visit(i / 4, i % 4);
}

// For shared memory. Rows that neighbouring threads read together lie in different banks.
struct SharedTile {
  Four packs[kScoreTile][kSide + 1];

  SORUS_INLINE Four& at(int row, int column) {
    return packs[row % 4 * kSide + row / 4][column / 4];
  }
  SORUS_INLINE void hold(const Patch& patch) {
    __syncthreads();  // an earlier product may still be reading
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i) at(patch_row() + i, patch_column()) = patch[i];
  }
};

// One matrix of a tensor of heads, which reads as zeros past its edges.
template <class T>
class Head {
 public:
  SORUS_INLINE Head(const HeadsArgument& all, int64_t number, int64_t heads)
      : all_(all),
        data_(static_cast<T*>(all.data) + number / heads * all.strides[0] +
              number % heads * all.strides[1]) {}

  SORUS_INLINE int64_t rows() const { return all_.rows; }
  SORUS_INLINE int64_t columns() const { return all_.columns; }

  SORUS_INLINE Four read(int64_t row, int64_t column) const {
    Four values{};
    if (row >= rows() || column >= columns()) return values;
    const T* start = data_ + row * all_.strides[2] + column * all_.strides[3];
    if (all_.is_packed) {
      const Pack<T, 4> pack = load<4>(start);
      SORUS_UNROLL
      for (int j = 0; j < 4; ++j) values[j] = convert<float>(pack[j]);
      return values;
    }
    SORUS_UNROLL
    for (int j = 0; j < 4; ++j) {
      if (column + j < columns()) values[j] = convert<float>(start[j * all_.strides[3]]);
    }
    return values;
  }

  SORUS_INLINE void read_tile(SharedTile& tile, int64_t top, int64_t left) const {
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i) {
      tile.at(patch_row() + i, patch_column()) = read(top + patch_row() + i, left + patch_column());
    }
  }

  // Takes the patches of tiles that lie side by side.
  template <int kTiles>
  SORUS_INLINE void write(const Patch (&patches)[kTiles], int64_t top) const {
    SORUS_UNROLL
    for (int tile = 0; tile < kTiles; ++tile) {
      for_each_in_patch([&](int i, int j) {
        const int64_t row = top + patch_row() + i;
        const int column = tile * kScoreTile + patch_column() + j;
        if (row >= rows() || column >= columns()) return;
        data_[row * all_.strides[2] + column] = convert<T>(patches[tile][i][j]);
      });
    }
  }

 private:
  const HeadsArgument& all_;
  T* data_;
};

struct TilePair {
  SharedTile first;
  SharedTile second;
};

// A tile of a · bᵀ, from the given rows of each.
template <class T>
SORUS_INLINE Patch dot_rows(TilePair& room, const Head<T>& a, int64_t a_top, const Head<T>& b,
                            int64_t b_top) {
  Patch sums{};
  SORUS_KEEP_LOOP
  for (int left = 0; left < a.columns(); left += kScoreTile) {
    __syncthreads();  // an earlier product may still be reading
    a.read_tile(room.first, a_top, left);
    b.read_tile(room.second, b_top, left);
    __syncthreads();
    const int width = min(a.columns() - left, int64_t{kScoreTile});
    for (int column = 0; column < width; column += 4) {
      Patch of_a, of_b;
      SORUS_UNROLL
      for (int i = 0; i < 4; ++i) {
        of_a[i] = room.first.at(patch_row() + i, column);
        of_b[i] = room.second.at(patch_column() + i, column);
      }
      SORUS_UNROLL
      for (int term = 0; term < 4; ++term) {
        for_each_in_patch([&](int i, int j) { sums[i][j] += of_a[i][term] * of_b[j][term]; });
      }
    }
  }
  return sums;
}

// sums += weights · b, or weightsᵀ · b, with the rows of b from `top` on.
template <bool kTransposes, class T, int kTiles>
SORUS_INLINE void add_weighted_rows(Patch (&sums)[kTiles], TilePair& room, const Patch& weights,
                                    const Head<T>& b, int64_t top) {
  room.first.hold(weights);
  const int height = min(b.rows() - top, int64_t{kScoreTile});
  SORUS_UNROLL
  for (int tile = 0; tile < kTiles; ++tile) {
    if (tile > 0) __syncthreads();
    b.read_tile(room.second, top, tile * kScoreTile);
    __syncthreads();
    for (int row = 0; row < height; row += 4) {
      Patch factors, of_b;
      SORUS_UNROLL
      for (int i = 0; i < 4; ++i) {
        factors[i] =
            kTransposes ? room.first.at(row + i, patch_row()) : room.first.at(patch_row() + i, row);
        of_b[i] = room.second.at(row + i, patch_column());
      }
      SORUS_UNROLL
      for (int term = 0; term < 4; ++term) {
        for_each_in_patch([&](int i, int j) {
          sums[tile][i][j] += (kTransposes ? factors[term][i] : factors[i][term]) * of_b[term][j];
        });
      }
    }
  }
}

}  // namespace sorus::cuda
