#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// The input is (outer, size, inner), with its middle axis cut into stretches. A thread for each.
struct CumulativeArguments {
  static constexpr int64_t kStretch = 32;

  const void* in;
  void* out;
  // (outer, stretches, inner): first each stretch's own total, then the totals up to its end.
  void* totals;
  int64_t count;  // of those
  int64_t size;
  Divider stretches;
  Divider inner;
};

}  // namespace sorus::cuda
