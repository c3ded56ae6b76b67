#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

struct Matmul {
  bool transpose_a;
  bool transpose_b;
  bool operator==(const Matmul&) const = default;
};

// (a, b, optional 1-D bias; Matmul). Both have the same leading axes, then a matrix.
extern const Primitive matmul;

}  // namespace sorus::prim

namespace sorus::ops {

// With NumPy's rules for vectors and leading axes. The dtypes must be equal.
Tensor matmul(const Tensor& a, const Tensor& b, bool transpose_a = false, bool transpose_b = false);

// x · weightᵀ + bias over the last axis of x; `weight` is (out, in), `bias` may be undefined.
Tensor dense(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace sorus::ops
