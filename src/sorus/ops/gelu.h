#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

extern const Primitive gelu, tanh_gelu;            // (x)
extern const Primitive gelu_grad, tanh_gelu_grad;  // (gradient, x)

}  // namespace sorus::prim

namespace sorus::ops {

// x times the normal distribution function.
Tensor gelu(const Tensor& x);
// The same, with that function approximated by a tanh.
Tensor tanh_gelu(const Tensor& x);

}  // namespace sorus::ops
