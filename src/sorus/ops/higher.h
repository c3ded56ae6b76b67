#pragma once

// Bessel functions, incomplete gamma and beta functions, and the quantiles behind random draws.
// Each is a series or an iteration, and its primitive takes float64 alone. The public functions
// give the common float dtype of their operands.

#include "sorus/core/primitive.h"
#include "sorus/ops/operand.h"

namespace sorus::prim {

extern const Primitive bessel_j, bessel_y, bessel_ie, bessel_ke;  // (whole order, x)
extern const Primitive igamma, igammac, gamma_quantile, poisson_quantile, betainc;

}  // namespace sorus::prim

namespace sorus::ops {

// For orders from 0 to 16.
Tensor bessel_j(int64_t order, const Tensor& x);
Tensor bessel_y(int64_t order, const Tensor& x);
Tensor bessel_ie(int64_t order, const Tensor& x);  // I(order, x) · exp(-|x|)
Tensor bessel_ke(int64_t order, const Tensor& x);  // K(order, x) · exp(x)

// Regularised. The slopes for `a` and `b` are finite differences, good to about ten digits.
Tensor igamma(const Operand& a, const Operand& x);
Tensor igammac(const Operand& a, const Operand& x);
Tensor betainc(const Operand& a, const Operand& b, const Operand& x);

Tensor gamma_quantile(const Operand& a, const Operand& p);  // the x at which igamma(a, x) is p
Tensor poisson_quantile(const Operand& rate, const Operand& p);

}  // namespace sorus::ops
