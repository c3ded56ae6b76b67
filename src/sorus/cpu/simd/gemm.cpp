// The matrix product. A block of b is packed into panels and stays in L2, while a few rows of a at
// a time stay in L1 and meet one panel after another. So c is passed along its rows, and whatever
// comes from memory can be fetched well before it is needed.

#include "sorus/cpu/simd/gemm.h"

#include "sorus/cpu/simd/kernels.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// A tile of c stays in three quarters of the registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kRegisters / 8;
constexpr int64_t kPanelWidth = int64_t{kTileVectors} * kWidth;
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kStreamedDepth = 1024;
constexpr int64_t kBlockFloats = int64_t{64} << 10;
// The rows of a transposed a that are packed together: whole tiles, and whole cache lines.
constexpr int64_t kStripRows = 8 * kTileRows;
constexpr int64_t kFewRows = 16 * kTileRows;
// A tile's part of a packed strip, with room for the last vector to run over.
constexpr int64_t kStripTileFloats = kTileRows * kBlockDepth + kLineFloats;
constexpr int64_t kStripFloats = kStripRows / kTileRows * kStripTileFloats;
// How far ahead a tile asks for its panel.
constexpr int64_t kPanelLead = 16 * kPanelWidth;

static_assert(kStreamedDepth * kPanelWidth <= kBlockFloats);
static_assert(kBlockFloats + 2 * kStripFloats <= kProductScratch);

SORUS_INLINE int64_t whole_vectors(int64_t count) { return parts_of(count, kWidth) * kWidth; }

// Few rows use a panel too briefly to pay for its way to L2 and back.
SORUS_INLINE int64_t block_width(int64_t n, int64_t depth, bool by_panels) {
  if (by_panels) return kPanelWidth;
  return kPanelWidth * even_part(parts_of(n, kPanelWidth), kBlockFloats / kPanelWidth / depth);
}

// Lane i of the result is lane Source::of(i) of a followed by b.
template <class Source, int... kLanes>
SORUS_INLINE Vec shuffled(Vec a, Vec b, std::integer_sequence<int, kLanes...>) {
#ifdef __clang__
  return __builtin_shufflevector(a.lanes, b.lanes, Source::of(kLanes)...);
#else
  return __builtin_shuffle(a.lanes, b.lanes, Ints{Source::of(kLanes)...});
#endif
}

// a0 b0 a1 b1 or a2 b2 a3 b3, in each group of four lanes: one cheap instruction everywhere.
template <int kSide>
struct Paired {
  SORUS_INLINE static constexpr int of(int i) {
    return i / 4 * 4 + 2 * kSide + i % 4 / 2 + i % 2 * kWidth;
  }
};

// The even or the odd runs of kRun lanes, from a and b in turn.
template <int kRun, int kSide>
struct Alternated {
  SORUS_INLINE static constexpr int of(int i) {
    return (i & ~kRun) + kSide * kRun + i / kRun % 2 * kWidth;
  }
};

// Transposes each square of 4 by 4, and then exchanges ever larger squares.
template <int kRun = 1>
SORUS_INLINE void transpose_in_registers(Vec (&rows)[kWidth]) {
  constexpr auto kLanes = std::make_integer_sequence<int, kWidth>();
  Vec next[kWidth];
#pragma GCC unroll 16
  for (int i = 0; i < kWidth; ++i) {
    if constexpr (kRun < 4) {
      const Vec* pair = rows + i / 4 * 4 + i % 4 / 2;
      next[i] = i % 2 == 0 ? shuffled<Paired<0>>(pair[0], pair[2], kLanes)
                           : shuffled<Paired<1>>(pair[0], pair[2], kLanes);
    } else {
      const Vec* pair = rows + (i & ~kRun);
      next[i] = (i & kRun) == 0 ? shuffled<Alternated<kRun, 0>>(pair[0], pair[kRun], kLanes)
                                : shuffled<Alternated<kRun, 1>>(pair[0], pair[kRun], kLanes);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kWidth; ++i) rows[i] = next[i];
  if constexpr (2 * kRun < kWidth) transpose_in_registers<2 * kRun>(rows);
}

// Panel after panel, each of `depth` rows. The last may be narrower: its rows are whole vectors,
// which end in zeros.
void pack(float* panels, Matrix<float> b, int64_t depth, int64_t width) {
  const int64_t whole = b.column_stride == 1 ? width / kPanelWidth * kPanelWidth : 0;
  constexpr int64_t kRun = 8;  // rows that are read side by side
  for (int64_t first = 0; first < depth && whole > 0; first += kRun) {
    const int64_t rows = smaller(kRun, depth - first);
    for (int64_t column = 0; column < whole; column += kPanelWidth) {
      const float* in = b.data + first * b.row_stride + column;
      float* out = panels + column * depth + first * kPanelWidth;
      for (int64_t k = 0; k < rows; ++k, in += b.row_stride, out += kPanelWidth) {
#pragma GCC unroll 4
        for (int j = 0; j < kPanelWidth; j += kWidth) Vec::load(in + j).store(out + j);
      }
    }
  }

  for (int64_t column = whole; column < width; column += kPanelWidth) {
    float* panel = panels + column * depth;
    const int64_t columns = smaller(kPanelWidth, width - column);
    const int64_t padded = whole_vectors(columns);
    for (int64_t k = 0; k < depth && columns < padded; ++k) {
      Vec(0.F).store(panel + (k + 1) * padded - kWidth);
    }
    if (b.column_stride == 1) {
      for (int64_t k = 0; k < depth; ++k) {
        for_each_vector(0, columns, [=](int64_t j, auto n) {
          Vec::load(b.at(k, column + j), n).store(panel + k * padded + j);
        });
      }
    } else if (b.row_stride == 1) {
      transpose(panel, padded, b.at(0, column), b.column_stride, columns, depth, nullptr);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < columns; ++j) panel[k * padded + j] = *b.at(k, column + j);
      }
    }
  }
}

// Brings part of a matrix into the cache a few lines at a time, so that no one waits for them.
class Prefetcher {
 public:
  Prefetcher() = default;
  // It is done after `turns` calls of `advance`.
  SORUS_INLINE Prefetcher(Matrix<float> x, int64_t rows, int64_t columns, int64_t turns) {
    const bool by_rows = x.column_stride == 1;
    if (!by_rows && x.row_stride != 1) return;
    run_ = x.data;
    stride_ = by_rows ? x.row_stride : x.column_stride;
    length_ = by_rows ? columns : rows;
    lines_ = (by_rows ? rows : columns) * parts_of(length_, kLineFloats);
    lines_per_turn_ = parts_of(lines_, turns);
  }

  SORUS_INLINE bool is_done() const { return lines_ == 0; }
  SORUS_INLINE void advance() {
    for (int64_t turn = smaller(lines_per_turn_, lines_); turn > 0; --turn, --lines_) {
      __builtin_prefetch(run_ + position_, 0, 2);
      position_ += kLineFloats;
      if (position_ >= length_) {
        position_ = 0;
        run_ += stride_;
      }
    }
  }

 private:
  const float* run_ = nullptr;
  int64_t position_ = 0;
  int64_t length_ = 0;
  int64_t stride_ = 0;
  int64_t lines_ = 0;
  int64_t lines_per_turn_ = 0;
};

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
  float scale;
  bool relu;
};

template <int kRows, int kVectors, class Body>
SORUS_INLINE void for_each_sum(const Body& body) {
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) body(i, j);
  }
}

template <int kRows, int kVectors>
[[gnu::noinline, gnu::flatten]] void multiply_tile(const Tile& tile) {
  Vec sums[kRows][kVectors];
  const float* a[kRows];
  for_each_sum<kRows, kVectors>([&](int i, int j) {
    a[i] = tile.a.at(i, 0);
    sums[i][j] = 0.F;
    if (j * kWidth % kLineFloats == 0)
      __builtin_prefetch(tile.c + i * tile.c_stride + j * kWidth, 1);
  });

  const float* b = tile.panel;
  const float* const end = b + tile.depth * kVectors * kWidth;
  const int64_t step = tile.a.column_stride;
#pragma GCC unroll 4
  for (int64_t offset = 0; b != end; b += kVectors * kWidth, offset += step) {
    Vec row[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      row[j] = Vec::load(b + j * kWidth);
      if (j * kWidth % kLineFloats == 0) __builtin_prefetch(b + j * kWidth + kPanelLead);
    }
    for_each_sum<kRows, kVectors>(
        [&](int i, int j) { sums[i][j] = sums[i][j] + a[i][offset] * row[j]; });
  }

  const Tile place = tile;  // the stores below could alias `tile` itself
  const auto finish = [&](int64_t last_count) {
    const auto count = [=](int j) { return j + 1 < kVectors ? kWidth : last_count; };
    if (place.addend) {
      for_each_sum<kRows, kVectors>([&](int i, int j) {
        sums[i][j] = sums[i][j] * place.scale +
                     Vec::load(place.addend + i * place.addend_stride + j * kWidth, count(j));
      });
    } else if (place.scale != 1) {
      for_each_sum<kRows, kVectors>([&](int i, int j) { sums[i][j] = sums[i][j] * place.scale; });
    }
    if (place.relu) {
      for_each_sum<kRows, kVectors>([&](int i, int j) { sums[i][j] = rectified(sums[i][j]); });
    }
    for_each_sum<kRows, kVectors>([&](int i, int j) {
      sums[i][j].store(place.c + i * place.c_stride + j * kWidth, count(j));
    });
  };
  if (place.width == kVectors * kWidth) {
    finish(kWidth);
  } else {
    finish(place.width - (kVectors - 1) * kWidth);
  }
}

template <int kRows = kTileRows, int kVectors = kTileVectors>
SORUS_INLINE void multiply_any_tile(const Tile& tile, int64_t rows) {
  if constexpr (kRows > 1 && kVectors == kTileVectors) {
    if (rows < kRows) return multiply_any_tile<kRows - 1, kVectors>(tile, rows);
  }
  if constexpr (kVectors > 1) {
    if (tile.width <= (kVectors - 1) * kWidth)
      return multiply_any_tile<kRows, kVectors - 1>(tile, kRows);
  }
  multiply_tile<kRows, kVectors>(tile);
}

// A tile of very few rows would wait for its own sums, so the last two share what is left.
SORUS_INLINE int64_t tile_height(int64_t rows_left) {
  if (rows_left <= kTileRows) return rows_left;
  return rows_left >= 2 * kTileRows ? kTileRows : (rows_left + 1) / 2;
}

// The product of all of a's rows with one packed block of b, which starts at (k, column).
struct Block {
  const Product<float>& p;
  const float* panels;
  int64_t k, depth;
  int64_t column, width;

  SORUS_INLINE int64_t panel_count() const { return parts_of(width, kPanelWidth); }

  // For the rows of c from `row` on, and the same ones of a. Calls between() before each tile.
  template <class Between>
  SORUS_INLINE void multiply_rows(Matrix<float> a, int64_t row, int64_t rows,
                                  const Between& between) const {
    const bool adds_to_c = p.accumulate || k > 0;
    Tile tile{.a = a,
              .panel = panels,
              .depth = depth,
              .c = p.c + row * p.c_stride + column,
              .c_stride = p.c_stride,
              .addend_stride = adds_to_c ? p.c_stride : 0,
              .scale = p.scale,
              .relu = p.relu && k + depth == p.k};
    tile.addend = adds_to_c ? tile.c : p.bias ? p.bias + column : nullptr;
    for (int64_t left = width; left > 0; left -= kPanelWidth) {
      between();
      tile.width = smaller(kPanelWidth, left);
      multiply_any_tile(tile, rows);
      tile.panel += kPanelWidth * depth;
      tile.c += kPanelWidth;
      if (tile.addend) tile.addend += kPanelWidth;
    }
  }
};

// Reads a where it lies.
template <class Between>
void multiply_block(const Block& block, const Between& between) {
  const Product<float>& p = block.p;
  const bool has_time = block.panel_count() >= 4;
  for (int64_t row = 0, rows = 0; row < p.m; row += rows) {
    rows = tile_height(p.m - row);
    Prefetcher next_rows;
    if (has_time) {
      next_rows = {p.a.from(row + rows, block.k), smaller(kTileRows, p.m - row - rows), block.depth,
                   block.panel_count()};
    }
    block.multiply_rows(p.a.from(row, block.k), row, rows, [&] {
      next_rows.advance();
      between();
    });
  }
}

// Packs the first strip of a transposed a tile by tile, a few columns at a time.
class StripPacker {
 public:
  // It is done after `turns` calls of `advance`.
  SORUS_INLINE StripPacker(float* strip, Matrix<float> a, int64_t rows, int64_t depth,
                           int64_t turns)
      : strip_(strip),
        a_(a),
        rows_(rows),
        depth_(rows > 0 ? depth : 0),
        columns_per_turn_(parts_of(depth, turns)) {}

  SORUS_INLINE static Matrix<float> tile(const float* strip, int64_t row) {
    return {strip + row / kTileRows * kStripTileFloats, 1, kTileRows};
  }

  SORUS_INLINE void advance() {
    const int64_t last = smaller(k_ + columns_per_turn_, depth_);
    if (rows_ >= kStripRows + kWidth) {
      for (; k_ < last; ++k_) pack_column(kStripRows + kWidth);
    } else {
      for (; k_ < last; ++k_) pack_column(rows_);
    }
  }

 private:
  // Stores whole vectors: the next column overwrites what is too much.
  SORUS_INLINE void pack_column(int64_t readable) const {
    constexpr int64_t kLead = 4;
    const float* in = a_.data + k_ * a_.column_stride;
    float* out = strip_ + k_ * kTileRows;
    // Up to the line into which the last vector runs over.
    for (int i = 0; i <= kStripRows; i += kLineFloats)
      __builtin_prefetch(in + kLead * a_.column_stride + i);
#pragma GCC unroll 8
    for (int i = 0; i < kStripRows; i += kTileRows, out += kStripTileFloats) {
      for (int j = 0; j < kTileRows && i + j < readable; j += kWidth) {
        Vec::load(in + i + j, readable - i - j).store(out + j);
      }
    }
  }

  float* strip_;
  Matrix<float> a_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_per_turn_;
  int64_t k_ = 0;
};

// Each column of a transposed a lies in a cache line of its own, and those tend to share a set. So
// each strip is packed, bit by bit while the one before it is multiplied.
void multiply_transposed_block(const Block& block, float* strips) {
  const Product<float>& p = block.p;
  const auto strip_at = [=](int64_t row) { return strips + row / kStripRows % 2 * kStripFloats; };
  const auto packer = [&](int64_t row, int64_t turns) {
    return StripPacker(strip_at(row), p.a.from(row, block.k), p.m - row, block.depth, turns);
  };
  packer(0, 1).advance();
  for (int64_t first = 0; first < p.m; first += kStripRows) {
    StripPacker next_strip =
        packer(first + kStripRows, kStripRows / kTileRows * block.panel_count());
    for (int64_t i = 0; i < smaller(kStripRows, p.m - first); i += kTileRows) {
      block.multiply_rows(StripPacker::tile(strip_at(first), i), first + i,
                          smaller(kTileRows, p.m - first - i), [&] { next_strip.advance(); });
    }
  }
}

}  // namespace

[[gnu::flatten]] void transpose(float* out, int64_t out_stride, const float* in, int64_t in_stride,
                                int64_t rows, int64_t columns, const float* bias) {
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

void multiply(const Product<float>& p, float* scratch) {
  if (multiply_thin(p)) return;
  // With one panel, the rows of a are read only once, and longer runs are better fetched ahead.
  const bool streams_a = p.n <= kPanelWidth && p.a.column_stride == 1;
  const int64_t depth = even_part(p.k, streams_a ? kStreamedDepth : kBlockDepth);
  const bool packs_a = p.a.row_stride == 1 && p.a.column_stride * depth > 4096 && p.n > kPanelWidth;
  // A single panel of a row-major b would be read in runs too short to be fetched ahead.
  const bool by_panels = p.m <= kFewRows && !packs_a && p.b.column_stride != 1;
  const int64_t width = block_width(p.n, depth, by_panels);
  for (int64_t column = 0; column < p.n; column += width) {
    for (int64_t k = 0; k < p.k; k += depth) {
      const Block block{
          p, scratch, k, smaller(depth, p.k - k), column, smaller(width, p.n - column)};
      pack(scratch, p.b.from(k, column), block.depth, block.width);
      if (packs_a) {
        multiply_transposed_block(block, scratch + kBlockFloats);
      } else {
        multiply_block(block, [] {});
      }
    }
  }
}

void pack_factor(float* packed, Matrix<float> b, int64_t k, int64_t n) {
  const int64_t depth = even_part(k, kBlockDepth);
  for (int64_t first = 0; first < k; first += depth) {
    pack(packed + first * whole_vectors(n), b.from(first, 0), smaller(depth, k - first), n);
  }
}

void multiply_packed(const Product<float>& p, const float* packed, const Upcoming& upcoming) {
  const int64_t most_depth = even_part(p.k, kBlockDepth);
  const int64_t width = block_width(p.n, most_depth, p.m <= kFewRows);
  const int64_t tiles =
      parts_of(p.m, kTileRows) * parts_of(p.n, kPanelWidth) * parts_of(p.k, most_depth);
  Prefetcher fetcher;
  int part = 0;
  const auto fetch = [&] {
    if (fetcher.is_done() && part < upcoming.count) {
      fetcher = {upcoming.parts[part++], p.m, upcoming.columns, parts_of(tiles, upcoming.count)};
    }
    fetcher.advance();
  };
  for (int64_t k = 0; k < p.k; k += most_depth) {
    const int64_t depth = smaller(most_depth, p.k - k);
    for (int64_t column = 0; column < p.n; column += width) {
      const float* panels = packed + k * whole_vectors(p.n) + column * depth;
      multiply_block({p, panels, k, depth, column, smaller(width, p.n - column)}, fetch);
    }
  }
}

void add_gemm(SimdKernels& table) {
  table.multiply = multiply;
  table.multiply_sparse = multiply_sparse;
  table.pack_factor = pack_factor;
  table.multiply_packed = multiply_packed;
  table.transpose = transpose;
}

}  // namespace sorus::cpu::SORUS_ISA
