#pragma once

// Cutting the work of a convolution into shares for threads, and into blocks for caches.

#include <algorithm>
#include <cstdint>

#include "sorus/core/tensor.h"
#include "sorus/cpu/image_simd.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu {

inline int64_t round_up(int64_t size, int64_t unit) { return ceil_div(size, unit) * unit; }

// The size of the fewest equal blocks of at most `most`, in whole units.
inline int64_t block_size(int64_t size, int64_t most, int64_t unit = 1) {
  const int64_t units = ceil_div(size, unit);
  return ceil_div(units, ceil_div(units, std::max<int64_t>(most / unit, 1))) * unit;
}

// An odd number of cache lines, so that things this far apart fall into different sets.
inline int64_t staggered(int64_t floats) {
  return (ceil_div(floats, kLineFloats) | 1) * kLineFloats;
}

struct Span {
  int64_t first, last;

  int64_t size() const { return last - first; }
  Span share(int64_t number, int64_t shares) const {
    return {first + size() * number / shares, first + size() * (number + 1) / shares};
  }
  // Calls visit(first, size) for each block.
  template <class Visit>
  void by_blocks(int64_t block, const Visit& visit) const {
    for (int64_t i = first; i < last; i += block) visit(i, std::min(block, last - i));
  }
};

// A table of work, shared among threads by rows and by columns.
struct Shares {
  // In cycles. A thread pays for each of its cells, rows and columns.
  struct Costs {
    double cell, row, column;
    double shared_column = 0;  // more, if other threads have rows of the column
  };

  static Shares cheapest(int64_t rows, int64_t columns, const Costs& costs);

  // Calls body(number of the share of rows, number of the share of columns) on the thread pool.
  template <class Body>
  void run(const Body& body) const {
    parallel_for(rows * columns, 1, [&](int64_t first, int64_t last) {
      for (int64_t share = first; share < last; ++share) body(share / columns, share % columns);
    });
  }

  int64_t rows = 1, columns = 1;
};

// Uninitialised room that starts on a cache line. A thread gets the same from call to call, still
// in its cache, and so may hold only one at a time.
class Scratch {
 public:
  explicit Scratch(int64_t floats);
  float* data() const { return memory_.data<float>(); }

 private:
  Tensor memory_;
};

// A sum to which several threads each give a term. The first writes into the result itself.
class SharedSum {
 public:
  SharedSum(float* result, int64_t count, int64_t terms);
  float* term(int64_t number) const;
  // Adds the others to the first, in order.
  void finish() const;

 private:
  float* result_;
  Tensor others_;
};

}  // namespace sorus::cpu
