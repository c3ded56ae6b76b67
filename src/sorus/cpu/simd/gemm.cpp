// The matrix product. A panel of b's columns is packed; a is read in place, one float at a time,
// whatever its strides.

#include "sorus/cpu/simd/kernels.h"
#include "sorus/cpu/simd/vec.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// A tile of c stays in registers: 24 of AVX-512's 32, or 12 of the others' 16.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kWidth == 16 ? 4 : 2;
constexpr int64_t kPanelWidth = int64_t{kTileVectors} * kWidth;
constexpr int64_t kPanelDepth = 512;
// The floats of a that one panel after another passes over, and that should stay in L2 meanwhile.
constexpr int64_t kBlockFloats = int64_t{64} << 10;

static_assert(kPanelWidth * kPanelDepth <= kProductScratch);

SORUS_INLINE void transpose_in_registers(Vec (&rows)[kWidth]) {
#pragma GCC unroll 4
  for (int round = 1; round < kWidth; round *= 2) {
    Vec next[kWidth];
#pragma GCC unroll 8
    for (int i = 0; i < kWidth / 2; ++i) {
      next[2 * i] = interleaved<false>(rows[i], rows[i + kWidth / 2]);
      next[2 * i + 1] = interleaved<true>(rows[i], rows[i + kWidth / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) rows[i] = next[i];
  }
}

void transpose(float* out, int64_t out_stride, const float* in, int64_t in_stride, int64_t rows,
               int64_t columns, const float* bias) {
  for_each_vector(0, rows, [=](int64_t row, auto height) {
    for_each_vector(0, columns, [=](int64_t column, auto width) {
      Vec square[kWidth];
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) {
        square[i] = i < height ? Vec::load(in + (row + i) * in_stride + column, width) : Vec(0.F);
      }
      transpose_in_registers(square);
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) {
        if (i >= width) break;
        const Vec line = bias ? square[i] + Vec::load(bias + row, height) : square[i];
        line.store(out + (column + i) * out_stride + row, height);
      }
    });
  });
}

// Each packed row is `padded` floats long, and ends in zeros.
void pack(float* panel, int64_t padded, Matrix<float> b, int64_t depth, int64_t width) {
  if (b.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      for_each_vector(0, width, [=](int64_t j, auto n) {
        Vec::load(b.at(k, j), n).store(panel + k * padded + j);
      });
    }
    return;
  }
  for (int64_t k = 0; k < depth && width < padded; ++k) {
    Vec(0.F).store(panel + (k + 1) * padded - kWidth);
  }
  if (b.row_stride == 1) {
    transpose(panel, padded, b.data, b.column_stride, width, depth, nullptr);
    return;
  }
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < width; ++j) panel[k * padded + j] = *b.at(k, j);
  }
}

struct Tile {
  Matrix<float> a;
  const float* panel;
  int64_t depth;
  int64_t width;
  float* c;
  int64_t c_stride;
  // What is added to the product: c itself, the bias with a stride of 0, or null.
  const float* addend;
  int64_t addend_stride;
};

template <int kRows, int kVectors>
[[gnu::noinline]] void multiply_tile(const Tile& tile) {
  Vec sums[kRows][kVectors];
  const float* a[kRows];
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    a[i] = tile.a.at(i, 0);
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = 0.F;
      __builtin_prefetch(tile.c + i * tile.c_stride + j * kWidth, 1);
    }
  }

  const float* b = tile.panel;
  const float* const end = b + tile.depth * kVectors * kWidth;
  const int64_t step = tile.a.column_stride;
  for (int64_t offset = 0; b != end; b += kVectors * kWidth, offset += step) {
    Vec row[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) row[j] = Vec::load(b + j * kWidth);
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const Vec factor = a[i][offset];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] = sums[i][j] + factor * row[j];
    }
  }

  const Tile place = tile;  // the stores below could alias `tile` itself
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      const int64_t count = j + 1 < kVectors ? kWidth : place.width - j * kWidth;
      Vec sum = sums[i][j];
      if (place.addend)
        sum = sum + Vec::load(place.addend + i * place.addend_stride + j * kWidth, count);
      sum.store(place.c + i * place.c_stride + j * kWidth, count);
    }
  }
}

template <int kRows = kTileRows, int kVectors = kTileVectors>
void multiply_any_tile(const Tile& tile, int64_t rows, int64_t vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_any_tile<kRows - 1, kVectors>(tile, rows, vectors);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply_any_tile<kRows, kVectors - 1>(tile, kRows, vectors);
  }
  multiply_tile<kRows, kVectors>(tile);
}

// The size of each of the fewest equal parts that are at most `most`.
int64_t even_part(int64_t size, int64_t most) {
  const int64_t parts = (size + most - 1) / most;
  return (size + parts - 1) / parts;
}

void multiply(const Product<float>& p, float* panel) {
  const int64_t depth = even_part(p.k, kPanelDepth);
  const int64_t block_rows =
      kTileRows * even_part((p.m + kTileRows - 1) / kTileRows, kBlockFloats / depth / kTileRows);
  for (int64_t first_row = 0; first_row < p.m; first_row += block_rows) {
    const int64_t last_row = smaller(first_row + block_rows, p.m);
    for (int64_t k = 0; k < p.k; k += depth) {
      const bool adds_to_c = p.accumulate || k > 0;
      for (int64_t column = 0; column < p.n; column += kPanelWidth) {
        Tile tile{.a = p.a,
                  .panel = panel,
                  .depth = smaller(depth, p.k - k),
                  .width = smaller(kPanelWidth, p.n - column),
                  .c_stride = p.c_stride,
                  .addend = p.bias ? p.bias + column : nullptr,
                  .addend_stride = adds_to_c ? p.c_stride : 0};
        const int64_t vectors = (tile.width + kWidth - 1) / kWidth;
        pack(panel, vectors * kWidth, {p.b.at(k, column), p.b.row_stride, p.b.column_stride},
             tile.depth, tile.width);
        for (int64_t row = first_row; row < last_row; row += kTileRows) {
          tile.a.data = p.a.at(row, k);
          tile.c = p.c + row * p.c_stride + column;
          if (adds_to_c) tile.addend = tile.c;
          multiply_any_tile(tile, last_row - row, vectors);
        }
      }
    }
  }
}

}  // namespace

void add_gemm(SimdKernels& table) {
  table.multiply = multiply;
  table.transpose = transpose;
}

}  // namespace sorus::cpu::SORUS_ISA
