#pragma once

// Reading and writing slices at the places that an index holds. A place outside the axis is
// skipped: see Note [The error slot].

#include "sorus/cuda/kernels/gather.h"
#include "sorus/cuda/kernels/packs.cuh"

namespace sorus::cuda {

template <int kBytes>
using Piece =
    std::conditional_t<kBytes == 1, uint8_t,
                       std::conditional_t<kBytes == 2, uint16_t, Pack<uint32_t, (kBytes + 3) / 4>>>;

// Item number `item` of an (outer, rows, columns) array.
struct Spot {
  SORUS_INLINE Spot(int64_t item, const Divider& rows, const Divider& columns)
      : outer(item), column(columns.peel(outer)), row(rows.peel(outer)), width(columns.divisor) {}

  // The item in this column of another row, in an array with `rows` of them.
  SORUS_INLINE int64_t in_row(int64_t other, int64_t rows) const {
    return (outer * rows + other) * width + column;
  }

  int64_t outer, column, row, width;
};

SORUS_INLINE bool is_within(int64_t place, int64_t size) {
  return static_cast<uint64_t>(place) < static_cast<uint64_t>(size);
}

// There is a thread for each column of `rows` rows for each outer index.
template <class Visit>
SORUS_INLINE void at_own_spot(const Picks& picks, const Divider& rows, const Visit& visit) {
  const Spot spot(thread_in_grid(), rows, picks.columns);
  if (spot.outer < picks.outer) visit(spot);
}

// Each read waits for its index, so a thread keeps several under way.
template <int kBytes>
SORUS_INLINE void take(const TakeArguments& a) {
  constexpr int kEach = TakeArguments::kEach;
  const auto& [outer, size, count, columns] = a.picks;
  const int64_t items = outer * count.divisor * columns.divisor;
  const int64_t first = int64_t{blockIdx.x} * (kThreads * kEach) + threadIdx.x;
  int64_t sources[kEach];
  SORUS_UNROLL
  for (int i = 0; i < kEach; ++i) {
    const Spot spot(min(first + i * kThreads, items - 1), count, columns);
    const int64_t place = a.index[spot.row];
    sources[i] = is_within(place, size) ? spot.in_row(place, size) : -1;
  }
  Piece<kBytes> pieces[kEach]{};
  SORUS_UNROLL
  for (int i = 0; i < kEach; ++i) {
    if (sources[i] >= 0) pieces[i] = static_cast<const Piece<kBytes>*>(a.source)[sources[i]];
  }
  SORUS_UNROLL
  for (int i = 0; i < kEach; ++i) {
    const int64_t item = first + i * kThreads;
    if (item < items) static_cast<Piece<kBytes>*>(a.slices)[item] = pieces[i];
  }
}

template <int kBytes>
SORUS_INLINE void put(const PutArguments& a) {
  const int64_t count = a.picks.count.divisor;
  at_own_spot(a.picks, a.picks.count, [&](const Spot& spot) {
    const bool is_sorted = a.sorted.words != nullptr;
    const int64_t place = is_sorted ? a.sorted.key(spot.row) : a.index[spot.row];
    const int64_t pick = is_sorted ? a.sorted.position(spot.row) : spot.row;
    const bool is_overwritten =
        is_sorted && spot.row + 1 < count && a.sorted.key(spot.row + 1) == place;
    if (is_overwritten || !is_within(place, a.picks.size)) return;
    static_cast<Piece<kBytes>*>(a.target)[spot.in_row(place, a.picks.size)] =
        static_cast<const Piece<kBytes>*>(a.slices)[spot.in_row(pick, count)];
  });
}

// Adds one column of a few terms: sorted picks at level 0, and groups above.
template <class T, int kWidth>
SORUS_INLINE void add_terms(Pack<Wide<T>, kWidth>& sum, const PutArguments& a, const Spot& spot,
                            int level, int64_t first, int64_t last) {
  const int64_t top = spot.in_row(0, a.picks.count.divisor >> level * PutArguments::kGroupBits);
  const auto count = static_cast<int>(last - first);
  if (level == 0) {
    const auto* column = static_cast<const Pack<T, kWidth>*>(a.slices) + top;
#pragma unroll 4
    for (int i = 0; i < count; ++i) add_to(sum, column[a.sorted.position(first + i) * spot.width]);
  } else {
    const auto* column = static_cast<const Pack<Wide<T>, kWidth>*>(a.sums[level - 1]) + top;
#pragma unroll(kWidth < 8 ? 4 : 2)
    for (int i = 0; i < count; ++i) add_to(sum, column[(first + i) * spot.width]);
  }
}

// Prepares the top level of sums: see Note [Sums without atomics].
template <class T, int kWidth>
SORUS_INLINE void add_groups(const PutArguments& a) {
  constexpr int64_t kGroup = PutArguments::kGroup;
  const int bits = a.levels * PutArguments::kGroupBits;
  at_own_spot(a.picks, a.groups, [&](const Spot& spot) {
    if (a.sorted.key(spot.row << bits) != a.sorted.key(((spot.row + 1) << bits) - 1)) return;
    Pack<Wide<T>, kWidth> sum{};
    add_terms<T>(sum, a, spot, a.levels - 1, spot.row * kGroup, (spot.row + 1) * kGroup);
    auto* sums = static_cast<Pack<Wide<T>, kWidth>*>(a.sums[a.levels - 1]);
    sums[spot.in_row(spot.row, a.groups.divisor)] = sum;
  });
}

// Takes time with the logarithm of the run's length.
SORUS_INLINE int64_t end_of_run(const KeyedWords& sorted, int64_t first, int64_t count) {
  const int64_t key = sorted.key(first);
  const auto is_inside = [&](int64_t i) { return i < count && sorted.key(i) == key; };
  int64_t last = first;
  int64_t step = 1;
  for (; is_inside(last + step); step *= 2) last += step;
  for (step /= 2; step > 0; step /= 2) {
    if (is_inside(last + step)) last += step;
  }
  return last + 1;
}

template <class T, int kWidth>
SORUS_INLINE void put_add(const PutArguments& a) {
  constexpr int kBits = PutArguments::kGroupBits;
  at_own_spot(a.picks, a.picks.count, [&](const Spot& spot) {
    const int64_t place = a.sorted.key(spot.row);
    if (place == a.picks.size || (spot.row > 0 && a.sorted.key(spot.row - 1) == place)) return;
    T* target = static_cast<T*>(a.target) + spot.in_row(place, a.picks.size) * kWidth;
    auto sum = converted<Wide<T>>(load<kWidth>(target));

    // Each level adds the two ends of the run, and leaves the whole groups between to the next.
    int64_t first = spot.row;
    int64_t last = end_of_run(a.sorted, first, a.picks.count.divisor);
    for (int level = 0;; ++level) {
      const int64_t first_group = (first + PutArguments::kGroup - 1) >> kBits;
      const int64_t last_group = last >> kBits;
      const bool is_top = level == a.levels || first_group >= last_group;
      add_terms<T>(sum, a, spot, level, first, is_top ? last : first_group << kBits);
      if (is_top) break;
      add_terms<T>(sum, a, spot, level, last_group << kBits, last);
      first = first_group;
      last = last_group;
    }
    store(target, converted<T>(sum));
  });
}

}  // namespace sorus::cuda
