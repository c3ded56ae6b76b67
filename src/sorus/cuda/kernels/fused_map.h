#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// A walk over dense outputs in packs of neighbours. Each input finds its own way.
struct FusedArguments {
  static constexpr int kMostInputs = 16;
  static constexpr int kMostOutputs = 24;
  static constexpr int kMostAxes = 6;

  // The innermost comes first. Its size counts packs, and its stride leads from one to the next.
  struct Axis {
    Divider size;
    int64_t stride;
  };

  struct Input {
    const void* data;
    uint64_t constant;  // one element, if there is no data
    Axis axes[kMostAxes];
  };

  int64_t packs;
  void* outputs[kMostOutputs];
  Input inputs[kMostInputs];
};

}  // namespace sorus::cuda
