#pragma once

#include <concepts>
#include <utility>
#include <variant>

#include "sorus/core/tensor.h"

namespace sorus::ops {

// An argument that may be a tensor or a plain number.
class Operand {
 public:
  Operand() = default;
  Operand(Tensor tensor) : value_(std::move(tensor)) {}
  template <std::convertible_to<Scalar> T>
  Operand(T number) : value_(Scalar(number)) {}

  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const Scalar* number() const { return std::get_if<Scalar>(&value_); }
  // As a tensor of `dtype`.
  Tensor as(DType dtype) const;

 private:
  std::variant<Tensor, Scalar> value_;
};

// The dtype that a number has on its own: bool, int64, float32 or complex128.
DType natural_dtype(Kind kind);

// The dtype in which two operands meet.
DType common_dtype(const Operand& a, const Operand& b);

}  // namespace sorus::ops
