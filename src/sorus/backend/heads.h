#pragma once

// What the attention kernels of every device share.

#include <algorithm>
#include <vector>

#include "sorus/backend/arrange.h"
#include "sorus/ops/attention.h"

namespace sorus::backend {

// `x` in `dtype`, with its last axis contiguous. The others may lie anywhere.
inline Tensor with_contiguous_rows(const Tensor& x, DType dtype) {
  const bool has_them = x.shape().back() == 1 || x.strides().back() == 1;
  return has_them && x.dtype() == dtype ? x : row_major(x, dtype);
}

// Room for an output of the call. Unless its attribute says otherwise, the batch, heads and rows
// are ordered in memory like those of `x`. Heads that were split off a wider axis can then be
// joined again without a copy.
inline Tensor empty_heads(const Call& call, size_t output, const Tensor& x) {
  const Dims& shape = call.outputs[output].shape;
  const std::vector<Dims>& given = call.get<prim::Attention>().strides;
  if (!given.empty()) return Tensor::empty(shape, given[output], x.dtype(), call.device);
  Dims order = stride_order(x.shape(), x.strides());
  order.erase(std::ranges::find(order, 3) - order.begin());
  order.push_back(3);
  return Tensor::empty(shape, dense_strides(shape, order), x.dtype(), call.device);
}

// The strides of `x` once it is broadcast.
inline Dims broadcast_strides(const Tensor& x) {
  Dims strides = x.strides();
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) strides[axis] = 0;
  }
  return strides;
}

}  // namespace sorus::backend
