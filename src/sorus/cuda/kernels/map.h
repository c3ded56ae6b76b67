#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// A walk over an output and up to three inputs, in packs of neighbours along the first axis.
struct MapArguments {
  static constexpr int kMostOperands = 4;
  static constexpr int kMostAxes = 6;

  // The innermost comes first. Its size counts packs, and its strides lead from one to the next.
  struct Axis {
    Divider size;
    int64_t strides[kMostOperands];
  };

  struct Operand {
    void* data;            // null for a constant
    uint64_t constant[2];  // one element
  };

  int64_t packs;
  int rank;
  Operand operands[kMostOperands];  // the output, and then the inputs
  Axis axes[kMostAxes];
};

// Several for each thread keep enough loads in flight.
constexpr int packs_per_thread(int width) { return width == 1 ? 4 : 2; }

// A copy in tiles, between a source and a target that run along different axes.
struct TransposeArguments {
  static constexpr int kTile = 32;
  static constexpr int kMostAxes = 4;

  struct Axis {
    Divider size;
    int64_t to_stride;
    int64_t from_stride;
  };

  void* to;
  const void* from;
  // The source's rows have stride 1, and become columns of the target.
  int64_t rows, columns;
  int64_t to_stride, from_stride;
  Divider row_tiles, column_tiles;
  int rank;
  Axis outer[kMostAxes];
};

}  // namespace sorus::cuda
