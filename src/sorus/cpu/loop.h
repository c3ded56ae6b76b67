#pragma once

// Loops over strided tensors: the plan, copies between any dtypes and layouts, and the driver that
// lets one contiguous loop per function serve them all.

#include <algorithm>
#include <array>
#include <cstdint>

#include "sorus/core/tensor.h"
#include "sorus/cpu/block_loop.h"

namespace sorus::cpu {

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

// The dtype in which sums of many terms are kept.
constexpr DType accumulating_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  if (is_float(dtype)) return dtype == DType::Float64 ? dtype : DType::Float32;
  return dtype == DType::UInt64 ? dtype : DType::Int64;
}

// Copies `count` elements, converting their dtype. Strides are in elements.
using ConvertLoop = void (*)(void* to, int64_t to_stride, const void* from, int64_t from_stride,
                             int64_t count);
ConvertLoop convert_loop(DType to, DType from);

// `from` is broadcast and converted.
void copy_into(const Tensor& to, const Tensor& from);
void fill_with_zeros(const Tensor& dense);

// `x` in `dtype`, dense with its axes in `order`; `x` itself if it already is.
Tensor arranged(const Tensor& x, DType dtype, const Dims& order);
Tensor row_major(const Tensor& x, DType dtype);
inline Tensor row_major(const Tensor& x) { return row_major(x, x.dtype()); }
// `x` in `dtype`, however it is laid out.
Tensor converted(const Tensor& x, DType dtype);

// Room for an element-wise result. It follows the first input that is permuted in memory, so that
// a channels-last tensor stays so through a network.
Tensor empty_like_inputs(const Dims& shape, DType dtype, TensorSpan inputs);

// Runs `loop` over a dense output. It sees operand i in `dtypes[i]`; operands that are strided or
// of another dtype pass through buffers that fit the cache.
void map_blocks(BlockLoop loop, const Tensor& output, TensorSpan inputs,
                const std::array<DType, LoopPlan::kMostOperands>& dtypes);

}  // namespace sorus::cpu
