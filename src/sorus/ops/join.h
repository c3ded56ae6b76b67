#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

extern const Primitive concat;  // (x...; int64_t axis)

}  // namespace sorus::prim

namespace sorus::ops {

Tensor concat(TensorSpan parts, int64_t axis);
Tensor stack(TensorSpan parts, int64_t axis);
// Views of the given sizes, which must add up to the axis.
Tensors split(const Tensor& x, const Dims& sizes, int64_t axis);
Tensor tile(const Tensor& x, Dims repeats);
Tensor flip(const Tensor& x, const Dims& axes);
// One amount per axis on either side; a negative amount crops.
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, Scalar value = 0);

}  // namespace sorus::ops
