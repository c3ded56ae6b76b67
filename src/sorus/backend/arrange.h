#pragma once

// Bringing a kernel's operands into the dtype and the layout that it wants, on any device.

#include "sorus/core/tensor.h"

namespace sorus::backend {

// The two loops that a back end supplies, with a namespace-scope constant of `MoversFor`.
struct Movers {
  void (*copy_into)(const Tensor& to, const Tensor& from);
  void (*fill_with_zeros)(const Tensor& dense);
};

struct MoversFor {
  MoversFor(DeviceType device, Movers movers);
};

// The dtype in which sums of many terms are kept.
constexpr DType accumulating_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  if (is_float(dtype)) return dtype == DType::Float64 ? dtype : DType::Float32;
  return dtype == DType::UInt64 ? dtype : DType::Int64;
}

// `from` is broadcast and converted. It lies with `to`, or is a single value on the host.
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
Tensor empty_like_inputs(const Dims& shape, DType dtype, TensorSpan inputs, Device device);

}  // namespace sorus::backend
