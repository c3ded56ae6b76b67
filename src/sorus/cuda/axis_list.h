#pragma once

#include <algorithm>
#include <cstdint>

#include "sorus/core/small_vector.h"
#include "sorus/cuda/kernels/strided_axes.h"

namespace sorus::cuda {

struct StridedAxis {
  int64_t size;
  int64_t stride;
};

// Axes from the innermost out, in as few as their strides allow.
class AxisList {
 public:
  void add_outer(StridedAxis axis) {
    if (axis.size == 1) return;
    if (axes_[0].size == 1) {
      axes_[0] = axis;
    } else if (axes_.back().stride * axes_.back().size == axis.stride) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }

  size_t rank() const { return axes_.size(); }
  StridedAxis& operator[](size_t i) { return axes_[i]; }
  const StridedAxis& operator[](size_t i) const { return axes_[i]; }

  int64_t count() const {
    int64_t count = 1;
    for (const StridedAxis& axis : axes_) count *= axis.size;
    return count;
  }

  // Whether moving along the axes from number `first` on keeps a pack of `width` aligned.
  bool keeps_alignment(int width, size_t first = 0) const {
    return std::all_of(axes_.begin() + first, axes_.end(),
                       [=](const StridedAxis& axis) { return axis.stride % width == 0; });
  }

  bool fits_a_kernel() const { return rank() <= StridedAxes::kMost; }
  StridedAxes for_kernel() const {
    StridedAxes result{static_cast<int>(rank())};
    for (size_t i = 0; i < rank(); ++i) {
      result.sizes[i] = Divider::by(axes_[i].size);
      result.strides[i] = axes_[i].stride;
    }
    return result;
  }

 private:
  SmallVector<StridedAxis, StridedAxes::kMost> axes_{StridedAxis{1, 0}};  // never empty
};

}  // namespace sorus::cuda
