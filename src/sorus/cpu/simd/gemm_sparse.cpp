// A product whose first factor is zero in many places, as activations and gradients are behind a
// ReLU. Each row marks its other elements, and adds up only their rows of a panel of b, which stays
// in L1. That takes a load for each multiply-add, which current processors keep up with.

#include "sorus/cpu/simd/gemm.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

constexpr int kMostVectors = kWidth == 16 ? 8 : 12;
constexpr int kLeastVectors = 2 * kMostVectors / 3;
constexpr int64_t kPanelWidth = int64_t{kMostVectors} * kWidth;
constexpr int64_t kMostDepth = 64;
// A block of c is passed once for each part of the depth, and stays in L2 meanwhile.
constexpr int64_t kMostRows = 256;
constexpr int64_t kMostPanels = 768 / kPanelWidth;

// Some rows of a, over a part of the depth.
struct [[gnu::may_alias]] Terms {
  float factors[kMostRows][kMostDepth];
  uint64_t wanted[kMostRows];  // a bit for each factor
};

static_assert(kMostDepth * kPanelWidth + sizeof(Terms) / sizeof(float) <= kProductScratch);
static_assert(kLeastSparseColumns >= 2 * kLeastVectors * kWidth);

[[gnu::noinline]] void find_terms(Terms& terms, Matrix<float> a, int64_t rows, int64_t depth) {
  const bool is_transposed = a.column_stride != 1;
  if (is_transposed) {
    transpose(terms.factors[0], kMostDepth, a.data, a.column_stride, depth, rows, nullptr);
    a = {terms.factors[0], kMostDepth, 1};
  }
  for (int64_t i = 0; i < rows; ++i) {
    uint64_t wanted = 0;
    for_each_vector(0, depth, [&](int64_t k, auto count) {
      const Vec x = Vec::load(a.at(i, 0) + k, count);
      if (!is_transposed) x.store(terms.factors[i] + k);
      wanted |= uint64_t{nonzero_lanes(x)} << k;
    });
    terms.wanted[i] = wanted;
  }
}

// Returns whether all are finite.
SORUS_INLINE bool pack_panel(float* panel, Matrix<float> b, int64_t depth, int64_t width) {
  const bool is_transposed = b.column_stride != 1;
  if (is_transposed) {
    transpose(panel, kPanelWidth, b.data, b.column_stride, width, depth, nullptr);
    b = {panel, kPanelWidth, 1};
  }
  Ints is_not_finite{};
  for (int64_t k = 0; k < depth; ++k, panel += kPanelWidth) {
    for_each_vector(0, width, [&](int64_t j, auto count) {
      const Vec x = Vec::load(b.at(k, 0) + j, count);
      is_not_finite |= (x.bits() & 0x7f800000) == 0x7f800000;
      if (!is_transposed) x.store(panel + j);
    });
  }
  for (int lane = 0; lane < kWidth; ++lane) {
    if (is_not_finite[lane] != 0) return false;
  }
  return true;
}

// Some rows of c, by one panel.
struct Strip {
  const float* panel;
  int64_t width;
  float* c;
  int64_t c_stride;
  const float* addend;  // c itself, the bias with a stride of 0, or null
  int64_t addend_stride;
  float scale;
  bool relu;
};

template <int kVectors = kMostVectors>
[[gnu::noinline, gnu::flatten]] void multiply_strip(Strip strip, const Terms& terms, int64_t rows) {
  if constexpr (kVectors > kLeastVectors) {
    if (strip.width <= (kVectors - 1) * kWidth) {
      return multiply_strip<kVectors - 1>(strip, terms, rows);
    }
  }
  for (int64_t i = 0; i < rows; ++i, strip.c += strip.c_stride) {
    Vec sums[kVectors];
#pragma GCC unroll 12
    for (int j = 0; j < kVectors; ++j) sums[j] = 0.F;
    for (uint64_t left = terms.wanted[i]; left != 0; left &= left - 1) {
      const int64_t k = __builtin_ctzll(left);
      const float* b = strip.panel + k * kPanelWidth;
      const Vec factor = terms.factors[i][k];
#pragma GCC unroll 12
      for (int j = 0; j < kVectors; ++j) sums[j] = sums[j] + factor * Vec::load(b + j * kWidth);
    }
#pragma GCC unroll 12
    for (int j = 0; j < kVectors; ++j) {
      const int64_t lanes = j + 1 < kVectors ? kWidth : strip.width - j * kWidth;
      const Vec addend = strip.addend ? Vec::load(strip.addend + j * kWidth, lanes) : Vec(0.F);
      const Vec sum = sums[j] * strip.scale + addend;
      (strip.relu ? rectified(sum) : sum).store(strip.c + j * kWidth, lanes);
    }
    if (strip.addend) strip.addend += strip.addend_stride;
  }
}

// The columns of c, in panels of nearly equal width.
struct Panels {
  int64_t n;
  int64_t vectors = parts_of(n, kWidth);
  int64_t count = parts_of(vectors, kMostVectors);

  SORUS_INLINE int64_t start(int64_t i) const { return smaller(vectors * i / count * kWidth, n); }
};

struct Part {
  int64_t first, count;
};

void multiply_part(const Product<float>& p, Part rows, Part depth, Part some, float* panel) {
  auto& terms = *reinterpret_cast<Terms*>(panel + kMostDepth * kPanelWidth);
  find_terms(terms, p.a.from(rows.first, depth.first), rows.count, depth.count);
  const bool adds_to_c = p.accumulate || depth.first > 0;
  const Panels panels{p.n};
  for (int64_t i = some.first; i < some.first + some.count; ++i) {
    const int64_t column = panels.start(i);
    const int64_t width = panels.start(i + 1) - column;
    // Zero times infinity is not zero.
    if (!pack_panel(panel, p.b.from(depth.first, column), depth.count, width)) {
      for (int64_t j = 0; j < rows.count; ++j) terms.wanted[j] = ~uint64_t{0} >> (64 - depth.count);
    }
    float* const c = p.c + rows.first * p.c_stride + column;
    const float* const bias = p.bias ? p.bias + column : nullptr;
    multiply_strip({panel, width, c, p.c_stride, adds_to_c ? c : bias, adds_to_c ? p.c_stride : 0,
                    p.scale, p.relu && depth.first + depth.count == p.k},
                   terms, rows.count);
  }
}

// Calls body(part) for the fewest equal parts of [0, size) that are at most `most`.
template <class Body>
SORUS_INLINE void for_each_part(int64_t size, int64_t most, const Body& body) {
  const int64_t step = even_part(size, most);
  for (int64_t first = 0; first < size; first += step) {
    body(Part{first, smaller(step, size - first)});
  }
}

}  // namespace

void multiply_sparse(const Product<float>& p, float* scratch, int64_t cache_bytes) {
  const int64_t fitting = cache_bytes / 4 * 3 / (kPanelWidth * int64_t{sizeof(float)});
  const int64_t most_depth = smaller(kMostDepth, fitting);
  const int64_t panels = Panels{p.n}.count;
  for_each_part(p.m, kMostRows, [&](Part rows) {
    for_each_part(panels, p.k <= most_depth ? panels : kMostPanels, [&](Part some) {
      for_each_part(p.k, most_depth,
                    [&](Part depth) { multiply_part(p, rows, depth, some, scratch); });
    });
  });
}

}  // namespace sorus::cpu::SORUS_ISA
