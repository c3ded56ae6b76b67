#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

struct Iota {
  int64_t count;
  Device device;
  bool operator==(const Iota&) const = default;
};
extern const Primitive iota;  // () -> 0, 1, ... as int64

struct Fill {
  Dims shape;
  Device device;
  bool operator==(const Fill&) const = default;
};
extern const Primitive fill;  // (0-d value)

}  // namespace sorus::prim

namespace sorus::ops {

Tensor full(const Dims& shape, Scalar value, DType dtype, Device device = default_device());
Tensor zeros(const Dims& shape, DType dtype = DType::Float32, Device device = default_device());
Tensor ones(const Dims& shape, DType dtype = DType::Float32, Device device = default_device());
Tensor full_like(const Tensor& x, Scalar value);

// 0, 1, ..., count - 1, as int64.
Tensor iota(int64_t count, Device device = default_device());
Tensor arange(Scalar start, Scalar stop, Scalar step, DType dtype,
              Device device = default_device());

// A mask with a new axis of size `depth`, true where its position equals the index. An index
// outside the axis marks nothing.
Tensor one_hot(const Tensor& indices, int64_t depth, int64_t axis = -1);

}  // namespace sorus::ops
