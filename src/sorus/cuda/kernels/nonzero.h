#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// A block for each tile.
struct NonzeroArguments {
  static constexpr int kEach = 16;
  static constexpr int kTile = kThreads * kEach;

  const uint8_t* mask;
  int64_t size;
  int64_t* positions;
  int64_t room;     // for positions
  int64_t* starts;  // of each tile's positions, and before that their number; null for one tile
};

}  // namespace sorus::cuda
