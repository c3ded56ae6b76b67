#pragma once

// Operators that change where or how values are held, but not the values.

#include "sorus/core/primitive.h"
#include "sorus/ops/operand.h"

namespace sorus::prim {

extern const Primitive cast;      // (x; DType), laid out like x
extern const Primitive copy;      // (x), row-major
extern const Primitive transfer;  // (dense x), to another device
extern const Primitive identity;
extern const Primitive stop_gradient;

}  // namespace sorus::prim

namespace sorus::ops {

// These four return `x` itself if it already is as asked.
Tensor cast(const Tensor& x, DType dtype);
Tensor contiguous(const Tensor& x);
Tensor to_device(const Tensor& x, Device device);
// Row-major on the host, ready for its bytes to be read.
Tensor on_host(const Tensor& x);

// Both give new, row-major memory: the first wherever work runs, the second where `x` lies.
Tensor copy(const Tensor& x);
Tensor clone(const Tensor& x, DType dtype);

// A new value in the same memory. Gradients flow through the first but not the second.
Tensor identity(const Tensor& x);
Tensor stop_gradient(const Tensor& x);

// Halves as float32, for sums of many terms; any other dtype as it is.
Tensor widen(const Tensor& x);

}  // namespace sorus::ops
