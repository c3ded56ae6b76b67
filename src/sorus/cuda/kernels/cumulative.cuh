#pragma once

// Cumulative reductions, as a tree: each stretch is totalled, the totals are accumulated in the
// same way, and each stretch then runs on from the total before it. The order is fixed, so results
// repeat.

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/cumulative.h"
#include "sorus/ops/element_math.h"

namespace sorus::cuda {

// Offsets into the input.
struct Stretch {
  SORUS_INLINE Stretch(const CumulativeArguments& a, int64_t item) : step(a.inner.divisor) {
    const int64_t column = a.inner.peel(item);
    const int64_t row = a.stretches.peel(item) * CumulativeArguments::kStretch;
    first = (item * a.size + row) * step + column;
    end = first + min(a.size - row, int64_t{CumulativeArguments::kStretch}) * step;
    follows_another = row > 0;
  }

  int64_t step, first, end;
  bool follows_another;
};

template <class Function, class T>
SORUS_INLINE void total_stretches(const CumulativeArguments& a) {
  const auto* in = static_cast<const T*>(a.in);
  for_each_item(a.count, [&](int64_t item) {
    const Stretch stretch(a, item);
    T total = in[stretch.first];
    for (int64_t i = stretch.first + stretch.step; i < stretch.end; i += stretch.step) {
      total = Function::apply(total, in[i]);
    }
    static_cast<T*>(a.totals)[item] = total;
  });
}

template <class Function, class T>
SORUS_INLINE void accumulate_stretches(const CumulativeArguments& a) {
  const auto* in = static_cast<const T*>(a.in);
  auto* out = static_cast<T*>(a.out);
  for_each_item(a.count, [&](int64_t item) {
    const Stretch stretch(a, item);
    T total = in[stretch.first];
    if (stretch.follows_another) {
      total = Function::apply(static_cast<const T*>(a.totals)[item - stretch.step], total);
    }
    out[stretch.first] = total;
    for (int64_t i = stretch.first + stretch.step; i < stretch.end; i += stretch.step) {
      out[i] = total = Function::apply(total, in[i]);
    }
  });
}

}  // namespace sorus::cuda
