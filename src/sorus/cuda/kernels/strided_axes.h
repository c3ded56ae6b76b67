#pragma once

#include "sorus/core/inline.h"
#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

// Some of a tensor's axes, innermost first, whose positions are numbered in that order.
struct StridedAxes {
  static constexpr int kMost = 4;

  struct Place {
    int64_t offset;      // in elements
    int64_t coordinate;  // on the axis that was asked for
  };

  int rank;  // at least 1
  Divider sizes[kMost];
  int64_t strides[kMost];

#ifdef __CUDACC_RTC__
  __forceinline__ Place locate(int64_t number, int wanted_axis = 0) const {
    Place place{};
    SORUS_KEEP_LOOP
    for (int axis = 0; axis < rank - 1; ++axis) {
      const int64_t coordinate = sizes[axis].peel(number);
      place.offset += coordinate * strides[axis];
      if (axis == wanted_axis) place.coordinate = coordinate;
    }
    place.offset += number * strides[rank - 1];
    if (wanted_axis == rank - 1) place.coordinate = number;
    return place;
  }
#endif
};

}  // namespace sorus::cuda
