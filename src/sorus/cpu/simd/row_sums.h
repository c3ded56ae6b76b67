#pragma once

// Reducing a row whose elements are computed on the way. term(j, count) gives the vector at column
// j, as in `for_each_vector`; the lanes past `count` are ignored.

#include "sorus/cpu/simd/vec_math.h"

namespace sorus::cpu::SORUS_ISA {

// Four running results, so that one operation need not wait for the one before.
template <class Term, class Combine>
SORUS_INLINE Vec fold_row(int64_t first, int64_t last, Vec identity, const Term& term,
                          const Combine& combine) {
  Vec totals[4] = {identity, identity, identity, identity};
  for (; first + 4 * kWidth <= last; first += 4 * kWidth) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      totals[i] = combine(totals[i], term(first + i * kWidth, int64_t{kWidth}));
    }
  }
  for (; first < last; first += kWidth) {
    const int64_t count = last - first;
    totals[0] = combine(totals[0], select(first_lanes(count), term(first, count), identity));
  }
  return combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
}

// In stretches, which bounds the rounding error of a long row.
template <class Term>
SORUS_INLINE float row_sum(int64_t columns, const Term& term) {
  constexpr int64_t kStretch = 2048;
  Vec total = 0.F;
  for (int64_t first = 0; first < columns; first += kStretch) {
    total = total + fold_row(first, smaller(first + kStretch, columns), 0.F, term,
                             [](Vec a, Vec b) { return a + b; });
  }
  return across_lanes<math::Add>(total);
}

struct Larger {
  SORUS_INLINE static Vec apply(Vec a, Vec b) { return select(b > a, b, a); }
};

// It passes over NaN.
template <class Term>
SORUS_INLINE float row_maximum(int64_t columns, float at_least, const Term& term) {
  return across_lanes<Larger>(
      fold_row(0, columns, at_least, term, [](Vec a, Vec b) { return Larger::apply(a, b); }));
}

}  // namespace sorus::cpu::SORUS_ISA
