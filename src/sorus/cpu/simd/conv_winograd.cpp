// The transforms and products of Note [Winograd]. A vector always holds adjacent channels.

#include "sorus/cpu/simd/image.h"
#include "sorus/cpu/simd/winograd_schemes.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

constexpr int kTaps = 9;

// Applies a transform along both axes of a square.
template <int kIn, int kOut, void (*kTransform)(const Vec*, Vec*), class Load, class Store>
SORUS_INLINE void transform_square(const Load& load, const Store& store) {
  Vec halfway[kOut][kIn];
  Vec in[kIn];
  Vec out[kOut];
#pragma GCC unroll 3
  for (int j = 0; j < kIn; ++j) {
#pragma GCC unroll 9
    for (int i = 0; i < kIn; ++i) in[i] = load(i * kIn + j);
    kTransform(in, out);
#pragma GCC unroll 9
    for (int i = 0; i < kOut; ++i) halfway[i][j] = out[i];
  }
#pragma GCC unroll 1
  for (int i = 0; i < kOut; ++i) {
    kTransform(halfway[i], out);
#pragma GCC unroll 9
    for (int j = 0; j < kOut; ++j) store(i * kOut + j, out[j]);
  }
}

SORUS_INLINE float* element(const PointMatrices& m, int64_t row, uint64_t column) {
  return m.data + row * m.row_stride + column / kPanel * m.panel_stride + column % kPanel;
}

// Calls visit(tile, its pixels), with tiles and channels counted from the range's first.
template <int kSpan, int kStep, class Visit>
SORUS_INLINE void for_each_tile(const Tiling tiling, const TileRange range, const Visit& visit) {
  int64_t image = range.first_tile / (tiling.rows * tiling.columns);
  int64_t row = range.first_tile / tiling.columns % tiling.rows;
  int64_t column = range.first_tile % tiling.columns;
  for (int64_t tile = 0; tile < range.tiles; ++tile) {
    float* pixels[kSpan * kSpan];
    for (int i = 0; i < kSpan; ++i) {
      const int64_t y = tiling.top + row * kStep + i;
      const int64_t left = tiling.left + column * kStep;
      const int64_t width = y >= 0 && y < tiling.height ? tiling.width : 0;
      int64_t offset = ((image * tiling.height + y) * tiling.width + left) * tiling.channels +
                       range.first_channel;
      for (int j = 0; j < kSpan; ++j, offset += tiling.channels) {
        const bool is_inside = left + j >= 0 && left + j < width;
        pixels[i * kSpan + j] = is_inside ? tiling.images + offset : tiling.outside;
      }
    }
    visit(tile, pixels);
    if (++column < tiling.columns) continue;
    column = 0;
    if (++row < tiling.rows) continue;
    row = 0;
    ++image;
  }
}

template <int kSpan, int kStep, int kPoints, void (*kTransform)(const Vec*, Vec*)>
[[gnu::flatten]] void read_tiles(const PointMatrices& matrices, const Tiling& tiling,
                                 const TileRange& range) {
  const PointMatrices to = matrices;  // a copy that no store can alias
  for_each_tile<kSpan, kStep>(tiling, range, [&](int64_t tile, float* const* pixels) {
    for_each_vector(0, range.channels, [&](int64_t c, auto n) {
      float* const points = element(to, tile, c);
      transform_square<kSpan, kPoints, kTransform>(
          [&](int pixel) { return Vec::load(pixels[pixel] + c, n); },
          [&](int point, Vec x) { x.store(points + point * to.point_stride); });
    });
  });
}

template <class Scheme>
[[gnu::flatten]] void write_target(const PointMatrices& matrices, const Tiling& tiling,
                                   const TileRange& range, const Finish& whole) {
  constexpr int kSpan = Scheme::kTarget;
  const PointMatrices from = matrices;
  const Finish finish = whole;
  for_each_tile<kSpan, kSpan>(tiling, range, [&](int64_t tile, float* const* pixels) {
    for_each_vector(0, range.channels, [&](int64_t c, auto n) {
      const float* const points = element(from, tile, c);
      const Affine affine(finish, range.first_channel + c, n);
      transform_square<Scheme::kPoints, kSpan, Scheme::target>(
          [&](int point) { return Vec::load(points + point * from.point_stride); },
          [&](int pixel, Vec y) {
            y = affine(y);
            if (finish.addend && pixels[pixel] != tiling.outside)
              y = y + Vec::load(finish.addend + (pixels[pixel] - tiling.images) + c, n);
            clamped(y, finish).store(pixels[pixel] + c, n);
          });
    });
  });
}

// A filter's taps lie together, but a vector needs one tap of several filters. Shuffles are
// cheapest within groups of four lanes, so such quads are moved whole, and transposed in place.
using Quad [[gnu::aligned(4), gnu::may_alias]] = float __attribute__((vector_size(16)));
static_assert(alignof(Quad) == 4);

SORUS_INLINE Vec load_quads(const float* from, [[maybe_unused]] int64_t stride) {
  const auto quad = [&](int i) -> Quad {
    return *reinterpret_cast<const Quad*>(from + i * stride);
  };
#if defined(__AVX512F__)
  const __m512 lower = _mm512_insertf32x8(__m512{}, _mm256_set_m128(quad(1), quad(0)), 0);
  return Floats(_mm512_insertf32x8(lower, _mm256_set_m128(quad(3), quad(2)), 1));
#elif defined(__AVX2__)
  return Floats(_mm256_set_m128(quad(1), quad(0)));
#else
  return Floats(quad(0));
#endif
}

SORUS_INLINE void store_quads(float* to, int64_t stride, Vec x) {
#pragma GCC unroll 4
  for (int i = 0; i < kWidth; i += 4, to += stride) {
    *reinterpret_cast<Quad*>(to) = Quad{x.lanes[i], x.lanes[i + 1], x.lanes[i + 2], x.lanes[i + 3]};
  }
}

// Within each quad, picks four of a's lanes (0 to 3) and b's (4 to 7).
template <int... kPicks, int... kLanes>
SORUS_INLINE Vec picked(Vec a, Vec b, std::integer_sequence<int, kLanes...>) {
  constexpr int kFrom[] = {(kPicks % 4 + kPicks / 4 * kWidth)...};
#ifdef __clang__
  return __builtin_shufflevector(a.lanes, b.lanes, (kFrom[kLanes % 4] + kLanes / 4 * 4)...);
#else
  return __builtin_shuffle(a.lanes, b.lanes, Ints{(kFrom[kLanes % 4] + kLanes / 4 * 4)...});
#endif
}

SORUS_INLINE void transpose_quads(Vec* x) {
  constexpr auto kLanes = std::make_integer_sequence<int, kWidth>();
  const Vec low01 = picked<0, 4, 1, 5>(x[0], x[1], kLanes);
  const Vec high01 = picked<2, 6, 3, 7>(x[0], x[1], kLanes);
  const Vec low23 = picked<0, 4, 1, 5>(x[2], x[3], kLanes);
  const Vec high23 = picked<2, 6, 3, 7>(x[2], x[3], kLanes);
  x[0] = picked<0, 1, 4, 5>(low01, low23, kLanes);
  x[1] = picked<2, 3, 6, 7>(low01, low23, kLanes);
  x[2] = picked<0, 1, 4, 5>(high01, high23, kLanes);
  x[3] = picked<2, 3, 6, 7>(high01, high23, kLanes);
}

// Three quads cover nine taps, and the last overlaps the second.
constexpr int kQuadStarts[] = {0, 4, 5};

SORUS_INLINE void load_taps(Vec* taps, const float* filters, int64_t stride, int64_t count) {
  if (count < kWidth) {
    float lanes[kTaps][kWidth] = {};
    for (int64_t i = 0; i < count * kTaps; ++i)
      lanes[i % kTaps][i / kTaps] = filters[i / kTaps * stride + i % kTaps];
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = Vec::load(lanes[tap]);
    return;
  }
#pragma GCC unroll 3
  for (const int start : kQuadStarts) {
    Vec quads[4];
    for (int i = 0; i < 4; ++i) quads[i] = load_quads(filters + i * stride + start, 4 * stride);
    transpose_quads(quads);
    for (int i = start == 5 ? 3 : 0; i < 4; ++i) taps[start + i] = quads[i];
  }
}

SORUS_INLINE void store_taps(const Vec* taps, float* filters, int64_t stride, int64_t count) {
  if (count < kWidth) {
    for (int64_t i = 0; i < count * kTaps; ++i)
      filters[i / kTaps * stride + i % kTaps] = taps[i % kTaps].lanes[i / kTaps];
    return;
  }
#pragma GCC unroll 3
  for (const int start : kQuadStarts) {
    Vec quads[] = {taps[start], taps[start + 1], taps[start + 2], taps[start + 3]};
    transpose_quads(quads);
    for (int i = 0; i < 4; ++i) store_quads(filters + i * stride + start, 4 * stride, quads[i]);
  }
}

template <class Scheme>
[[gnu::flatten]] void read_filters(const PointMatrices& matrices, const Filters& shared) {
  const PointMatrices to = matrices;
  const Filters filters = shared;
  for (int64_t row = 0; row < filters.rows; ++row) {
    for (int64_t column = 0; column < filters.columns; column += kWidth) {
      Vec taps[kTaps];
      load_taps(taps, filters.data + row * filters.row_stride + column * filters.column_stride,
                filters.column_stride, filters.columns - column);
      float* const points = element(to, row, column);
      transform_square<3, Scheme::kPoints, Scheme::filter>(
          [&](int tap) { return taps[tap]; },
          [&](int point, Vec u) { u.store(points + point * to.point_stride); });
    }
  }
}

template <class Scheme>
[[gnu::flatten]] void write_filters(const PointMatrices& matrices, const Filters& shared,
                                    bool accumulates) {
  const PointMatrices from = matrices;
  const Filters filters = shared;
  for (int64_t row = 0; row < filters.rows; ++row) {
    for (int64_t column = 0; column < filters.columns; column += kWidth) {
      float* const place = filters.data + row * filters.row_stride + column * filters.column_stride;
      const float* const points = element(from, row, column);
      Vec taps[kTaps];
      transform_square<Scheme::kPoints, 3, Scheme::filter_adjoint>(
          [&](int point) { return Vec::load(points + point * from.point_stride); },
          [&](int tap, Vec g) { taps[tap] = g; });
      if (accumulates) {
        Vec earlier[kTaps];
        load_taps(earlier, place, filters.column_stride, filters.columns - column);
        for (int tap = 0; tap < kTaps; ++tap) taps[tap] = taps[tap] + earlier[tap];
      }
      store_taps(taps, place, filters.column_stride, filters.columns - column);
    }
  }
}

struct Strip {
  const float* a;
  const float* b;
  float* c;
};

// `count` blocks of rows, times one panel.
template <int kRows, int kVectors>
[[gnu::noinline]] void multiply_strip(const PointProducts& p, Strip& strip, int64_t count) {
  const int64_t a_step = p.a_depth_stride;
  const int64_t c_stride = p.c.row_stride;
  for (; count > 0; --count, strip.a += kRows * p.a_row_stride, strip.c += kRows * c_stride) {
    float* const c = strip.c;
    const float* a[kRows];
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      a[i] = strip.a + i * p.a_row_stride;
      for (int j = 0; j < kVectors * kWidth; j += kLineFloats)
        __builtin_prefetch(c + i * c_stride + j, 1);
    }
    Sums<kRows, kVectors> sums;
    const float* b = strip.b;
    const float* const end = b + p.depth * kPanel;
    int64_t offset = 0;
    do {
      sums.add(a, offset, b);
      offset += a_step;
      b += kPanel;
    } while (b != end);
    if (p.accumulates) {
      sums.for_each(
          [&](Vec& sum, int i, int j) { sum = sum + Vec::load(c + i * c_stride + j * kWidth); });
    }
    sums.for_each([&](Vec& sum, int i, int j) { sum.store(c + i * c_stride + j * kWidth); });
  }
}

void multiply_points(const PointProducts& p) {
  const Lookahead& ahead = p.ahead;
  const int64_t fetched_each = ahead.runs * (ahead.run_floats / kLineFloats + 2) / p.points + 1;
  int64_t run = 0;
  int64_t fetched = 0;
  for (int64_t point = 0; point < p.points; ++point) {
    for (int64_t line = 0; line < fetched_each && run < ahead.runs; ++line) {
      __builtin_prefetch(ahead.data + run * ahead.stride + fetched, 0, 2);
      fetched = fetched < ahead.run_floats ? fetched + kLineFloats : 0;
      if (fetched == 0) ++run;
    }
    for (int64_t column = 0; column < p.columns; column += kPanel) {
      Strip strip{p.a + point * p.a_point_stride,
                  element(p.b, 0, column) + point * p.b.point_stride,
                  element(p.c, 0, column) + point * p.c.point_stride};
      with_constant<kPanelVectors>((p.columns - column + kWidth - 1) / kWidth, [&](auto vectors) {
        by_even_blocks<kSumRows>(p.rows, [&](auto rows, int64_t count) {
          multiply_strip<decltype(rows)::value, decltype(vectors)::value>(p, strip, count);
        });
      });
    }
  }
}

template <class Scheme>
WinogradScheme one_way() {
  return {Scheme::kSourceStep,
          Scheme::kTarget,
          Scheme::kPoints,
          read_tiles<Scheme::kSource, Scheme::kSourceStep, Scheme::kPoints, Scheme::source>,
          read_filters<Scheme>,
          write_target<Scheme>};
}

template <class Scheme>
WinogradScheme with_adjoints() {
  WinogradScheme scheme = one_way<Scheme>();
  scheme.write_filters = write_filters<Scheme>;
  scheme.read_target =
      read_tiles<Scheme::kTarget, Scheme::kTarget, Scheme::kPoints, Scheme::target_adjoint>;
  return scheme;
}

}  // namespace

void add_winograd(ImageKernels& table) {
  table.winograd[0] = table.winograd_back[0] = with_adjoints<winograd::Dense>();
  table.winograd[1] = with_adjoints<winograd::Strided>();
  table.winograd_back[0].read_filters = read_filters<winograd::Reversed<winograd::Dense>>;
  table.winograd_back[1] = one_way<winograd::Interleaved<0>>();
  table.winograd_back[2] = one_way<winograd::Interleaved<1>>();
  table.multiply_points = multiply_points;
}

}  // namespace sorus::cpu::SORUS_ISA
