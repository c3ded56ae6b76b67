// The products of a direct convolution, and the copies that feed them.

#include "sorus/cpu/simd/image.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// With one vector of columns, it takes more rows to keep the multipliers busy.
template <int kVectors>
constexpr int kMostRows = kVectors == 1 ? 9 : kSumRows;

struct Progress {
  int64_t row = 0;
  const float* ahead;
  int64_t ahead_each;  // floats to fetch with each block of rows
};

template <int kRows, int kVectors, class Count>
SORUS_INLINE void store_sums(Sums<kRows, kVectors>& sums, const GatheredProduct& p,
                             const int64_t* rows, Count last_count) {
  float* const c = p.c;
  const auto count = [&](int j) -> int64_t { return j + 1 < kVectors ? kWidth : last_count; };
  const auto add = [&](const float* terms) {
    sums.for_each([&](Vec& sum, int i, int j) {
      sum = sum + Vec::load(terms + rows[i] + j * kWidth, count(j));
    });
  };
  if (p.finish) {
    const Finish& finish = *p.finish;
    if (p.accumulates) add(c);
    if (finish.shift)
      sums.for_each_column([&](int j) { return Affine(finish, j * kWidth, count(j)); });
    if (finish.addend) add(finish.addend);
    sums.for_each([&](Vec& sum, int, int) { sum = clamped(sum, finish); });
  } else if (p.accumulates) {
    // One row after another, since they may overlap.
    sums.for_each([&](Vec& sum, int i, int j) {
      float* const place = c + rows[i] + j * kWidth;
      (sum + Vec::load(place, count(j))).store(place, count(j));
    });
    return;
  }
  sums.for_each([&](Vec& sum, int i, int j) { sum.store(c + rows[i] + j * kWidth, count(j)); });
}

template <int kRows, int kVectors>
[[gnu::noinline, gnu::flatten]] void multiply_rows(const GatheredProduct& p, Progress& progress,
                                                   int64_t blocks) {
  for (; blocks > 0; --blocks, progress.row += kRows) {
    const int64_t* const c_rows = p.c_rows + progress.row;
    const float* a[kRows];
#pragma GCC unroll 9
    for (int i = 0; i < kRows; ++i) {
      a[i] = p.a + p.a_rows[progress.row + i];
      for (int j = 0; j < kVectors * kWidth; j += kLineFloats)
        __builtin_prefetch(p.c + c_rows[i] + j, 1);
    }
    for (int64_t i = 0; i < progress.ahead_each; i += kLineFloats)
      __builtin_prefetch(progress.ahead + i, 0, 2);
    progress.ahead += progress.ahead_each;

    Sums<kRows, kVectors> sums;
    const float* b = p.b;
    const int64_t* offset = p.a_depths;
    const int64_t* const end = offset + p.depth;
    do {
      sums.add(a, *offset, b);
      b += kVectors * kWidth;
    } while (++offset != end);

    if (p.columns == kVectors * kWidth) {
      store_sums(sums, p, c_rows, Constant<kWidth>());
    } else {
      store_sums(sums, p, c_rows, p.columns % kWidth);
    }
  }
}

void multiply_gathered(const GatheredProduct& p) {
  with_constant<kPanelVectors>((p.columns + kWidth - 1) / kWidth, [&](auto vectors) {
    constexpr int kVectors = decltype(vectors)::value;
    const int64_t blocks = (p.rows + kMostRows<kVectors> - 1) / kMostRows<kVectors>;
    Progress progress{0, p.ahead.data, p.ahead.run_floats / blocks};
    by_even_blocks<kMostRows<kVectors>>(p.rows, [&](auto rows, int64_t count) {
      multiply_rows<decltype(rows)::value, kVectors>(p, progress, count);
    });
  });
}

void pack_panels(Rows to, Rows from, int64_t rows, int64_t columns) {
  const int64_t whole = columns / kPanel;
  const int64_t rest = columns % kPanel;
  const int64_t rest_stride = (rest + kWidth - 1) / kWidth * kWidth;
  for (int64_t i = 0; i < rows; ++i) {
    const float* source = from.data + i * from.stride;
    float* panel = to.data;
    for (int64_t number = 0; number < whole; ++number, source += kPanel, panel += to.stride) {
      __builtin_prefetch(source + 4 * from.stride);
      for (int j = 0; j < kPanel; j += kWidth) Vec::load(source + j).store(panel + i * kPanel + j);
    }
    for_each_vector(0, rest, [&](int64_t j, auto n) {
      Vec::load(source + j, n).store(panel + i * rest_stride + j);
    });
  }
}

template <bool kAdds>
void move_rows(Rows to, Rows from, int64_t rows, int64_t columns) {
  if (to.stride == columns && from.stride == columns) {
    columns *= rows;
    rows = 1;
  }
  for (; rows > 0; --rows, to.data += to.stride, from.data += from.stride) {
    for_each_vector(0, columns, [=](int64_t j, auto n) {
      __builtin_prefetch(from.data + 4 * from.stride + j);
      const Vec x = Vec::load(from.data + j, n);
      (kAdds ? x + Vec::load(to.data + j, n) : x).store(to.data + j, n);
    });
  }
}

}  // namespace

void add_direct_conv(ImageKernels& table) {
  table.multiply_gathered = multiply_gathered;
  table.pack_panels = pack_panels;
  table.copy_rows = move_rows<false>;
  table.add_rows = move_rows<true>;
}

}  // namespace sorus::cpu::SORUS_ISA
