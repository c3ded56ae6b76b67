#pragma once

// Element-wise functions of several operands, which are promoted and broadcast together.

#include "sorus/core/primitive.h"
#include "sorus/ops/operand.h"

namespace sorus::prim {

// Inputs have one dtype, apart from the condition of `where`.
extern const Primitive add, sub, mul, div, floor_div, mod, pow, maximum, minimum, bitwise_and,
    bitwise_or, bitwise_xor, equal, not_equal, less, less_equal, where;

extern const Primitive keep_where_positive;  // (x, gate) -> gate > 0 ? x : 0
extern const Primitive relu6_grad;           // (x, gate) -> 0 < gate <= 6 ? x : 0

}  // namespace sorus::prim

namespace sorus::ops {

Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
Tensor div(const Operand& a, const Operand& b);  // integers give float32
// As in Python: the quotient rounds down, and the remainder has the divisor's sign.
Tensor floor_div(const Operand& a, const Operand& b);
Tensor mod(const Operand& a, const Operand& b);
// The quotient rounds toward zero, as in C.
Tensor trunc_div(const Operand& a, const Operand& b);
Tensor pow(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);

Tensor equal(const Operand& a, const Operand& b);
Tensor not_equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor less_equal(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor greater_equal(const Operand& a, const Operand& b);

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false);

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }

}  // namespace sorus::ops

namespace sorus {

// So that argument-dependent lookup finds them for tensors.
using ops::operator+, ops::operator-, ops::operator*, ops::operator/;

}  // namespace sorus
