#pragma once

// Reductions that keep every partial result along an axis.

#include "sorus/core/primitive.h"

namespace sorus::prim {

extern const Primitive cumsum, cumprod, cummax, cummin;  // (x; int64_t axis), in the dtype of x

}  // namespace sorus::prim

namespace sorus::ops {

Tensor cumsum(const Tensor& x, int64_t axis);
Tensor cumprod(const Tensor& x, int64_t axis);
// NaN wins. Of equal values, the latest gets the gradient.
Tensor cummax(const Tensor& x, int64_t axis);
Tensor cummin(const Tensor& x, int64_t axis);

// Where along `axis` each of `extremes`, the result of `cummax` or `cummin`, was last met in `x`.
Tensor positions_of_extremes(const Tensor& x, const Tensor& extremes, int64_t axis);

}  // namespace sorus::ops
