#pragma once

// The rarer element-wise functions, which a composition would compute less accurately. Those of
// analysis take integers as float32. The primitives are real: for complex numbers, tan, sinh, cosh
// and the logarithms are composed.

#include "sorus/core/primitive.h"
#include "sorus/ops/operand.h"

namespace sorus::prim {

extern const Primitive tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh, log2, log10, erfc,
    erfinv, lgamma, digamma;
extern const Primitive atan2, hypot, copysign, nextafter, zeta, fmod, gcd, shift_left, shift_right;
extern const Primitive complex;  // of the real parts of two complex inputs

}  // namespace sorus::prim

namespace sorus::ops {

Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor erfc(const Tensor& x);
Tensor erfinv(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);

Tensor atan2(const Operand& a, const Operand& b);
Tensor hypot(const Operand& a, const Operand& b);
Tensor copysign(const Operand& a, const Operand& b);
Tensor nextafter(const Operand& a, const Operand& b);
Tensor zeta(const Operand& a, const Operand& b);  // Hurwitz's; differentiable in `b` alone
Tensor fmod(const Operand& a, const Operand& b);  // with the sign of `a`
Tensor gcd(const Operand& a, const Operand& b);
Tensor shift_left(const Operand& a, const Operand& b);
Tensor shift_right(const Operand& a, const Operand& b);
Tensor complex(const Operand& a, const Operand& b);  // a + bi

}  // namespace sorus::ops
