#pragma once

// A team of neighbouring threads holds a row in its registers, so the row is read once. One that is
// too long for a whole block is taken in chunks, and all but the last chunk are read again.

#include "sorus/cuda/kernels/strided_axes.h"

namespace sorus::cuda {

// A thread's share of the work. Each of these is a compilation; the size of the team is not.
struct RowTile {
  int elements;  // of each row
  int rows;      // more than one keeps enough loads in flight when they are short
  int threads;   // in a block
  int largest_team;
};

// Tiles are numbered from 0, for the shortest rows.
inline constexpr int kFirstBlockTile = 2;  // from here on, the team is the whole block
inline constexpr int kLastTile = 4;        // needs all of a multiprocessor's registers

constexpr RowTile row_tile(int number, int64_t element_size) {
  if (number == 0) return {4, 4, kThreads, kWarp};
  if (number == 1) return {16, 1, kThreads, kThreads};
  if (element_size == 8) return {16, 1, 512, 512};
  const int threads = kThreads << (number - kFirstBlockTile);
  return {32, 1, threads, threads};
}

struct SoftmaxArguments {
  void* output;  // row-major
  const void* input;
  int64_t rows;
  int64_t columns;
  StridedAxes row_starts;
  int64_t column_stride;  // 1 for all but the shortest tile
  int team_bits;          // its size is a power of two

  // For cross entropy, by row. A negative label stands for a row that is ignored.
  const int64_t* labels;
  int64_t label_stride;
  const void* gradients;  // or null, if each is `gradient`
  int64_t gradient_stride;
  double gradient;
};

}  // namespace sorus::cuda
