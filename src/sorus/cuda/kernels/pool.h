#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// A Sweep::Axis, ready for dividing.
struct PoolAxis {
  Divider input;
  Divider output;
  Divider stride;
  Divider dilation;
  int64_t pad;
  int64_t extent;  // from a window's first tap to just past its last
};

// Channels-last. A thread makes one pack of channels of one pixel of the result.
struct PoolArguments {
  PoolAxis depth;
  PoolAxis height;
  PoolAxis width;
  Divider packs;         // in a pixel
  int64_t given_pixels;  // in an image
  int64_t items;
  const void* given;
  void* result;
  int32_t* positions;
};

}  // namespace sorus::cuda
