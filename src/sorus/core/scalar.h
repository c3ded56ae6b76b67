#pragma once

#include <concepts>
#include <cstdint>

#include "sorus/core/dtype.h"

namespace sorus {

// A plain number. It has a kind but no width, so it adopts the dtype of the tensor it meets.
class Scalar {
 public:
  Scalar(bool value) : kind_(Kind::Bool), integer_(value) {}
  template <std::integral T>
  Scalar(T value)
      : kind_(Kind::Integer),
        is_unsigned_(std::unsigned_integral<T>),
        integer_(static_cast<int64_t>(value)) {}
  Scalar(double value) : kind_(Kind::Float), real_(value) {}
  Scalar(double real, double imaginary)
      : kind_(Kind::Complex), real_(real), imaginary_(imaginary) {}

  // Reads one element of `dtype` from host memory.
  static Scalar load(const void* element, DType dtype);
  // Writes this number to host memory as one element of `dtype`.
  void store(void* element, DType dtype) const;

  Kind kind() const { return kind_; }
  // Whether an integer dtype holds this number exactly. Other dtypes hold any number.
  bool fits(DType dtype) const;
  int64_t to_int() const;
  double to_double() const;
  double imaginary() const { return imaginary_; }
  bool operator==(const Scalar&) const = default;

 private:
  Kind kind_;
  bool is_unsigned_ = false;
  int64_t integer_ = 0;
  double real_ = 0;
  double imaginary_ = 0;
};

}  // namespace sorus
