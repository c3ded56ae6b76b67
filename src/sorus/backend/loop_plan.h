#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "sorus/core/tensor.h"

namespace sorus::backend {

// Walks an output and inputs broadcast to it, in the output's memory order, over as few axes as
// their strides allow. There is at least one axis.
struct LoopPlan {
  static constexpr size_t kMostOperands = 4;
  using Offsets = std::array<int64_t, kMostOperands>;  // in elements; the output is operand 0

  struct Axis {
    int64_t size;
    Offsets strides;
  };

  LoopPlan(const Tensor& output, TensorSpan inputs);

  // The offset of one operand's item number `flat`, where items are counted over `rank` axes.
  int64_t offset(size_t operand, int64_t flat, size_t rank) const {
    int64_t total = 0;
    for (size_t i = rank; i-- > 1; flat /= axes[i].size)
      total += flat % axes[i].size * axes[i].strides[operand];
    return rank > 0 ? total + flat * axes[0].strides[operand] : 0;
  }

  // Calls visit(offset, done, count) for each stretch of the last axis in [first, first + total).
  template <class Visit>
  void for_each_run(size_t operand, int64_t first, int64_t total, const Visit& visit) const {
    const Axis& inner = axes.back();
    const Axis outer = axes.size() > 1 ? axes[axes.size() - 2] : Axis{1, {}};
    int64_t row = first / inner.size;
    int64_t column = first % inner.size;
    for (int64_t done = 0; done < total;) {
      int64_t start = offset(operand, row, axes.size() - 1);
      for (int64_t i = row % outer.size; i < outer.size && done < total; ++i, ++row) {
        const int64_t count = std::min(inner.size - column, total - done);
        visit(start + column * inner.strides[operand], done, count);
        done += count;
        column = 0;
        start += outer.strides[operand];
      }
    }
  }

  SmallVector<Axis, 5> axes;
};

}  // namespace sorus::backend
