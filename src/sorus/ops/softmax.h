#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

extern const Primitive softmax, log_softmax;  // (x), over the last axis
extern const Primitive softmax_grad;          // (gradient, softmax's result)

}  // namespace sorus::prim

namespace sorus::ops {

Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor log_softmax(const Tensor& x, int64_t axis = -1);

}  // namespace sorus::ops
