#include "sorus/core/scalar.h"

#include <utility>

#include "sorus/core/element.h"

namespace sorus {

Scalar Scalar::load(const void* element, DType dtype) {
  return visit_dtype(dtype, [&]<class T>() {
    const T value = *static_cast<const T*>(element);
    if constexpr (ComplexElement<T>) {
      return Scalar(value.real(), value.imag());
    } else if constexpr (std::is_integral_v<T>) {
      return Scalar(value);
    } else {
      return Scalar(convert<double>(value));
    }
  });
}

void Scalar::store(void* element, DType dtype) const {
  visit_dtype(dtype, [&]<class T>() {
    T& slot = *static_cast<T*>(element);
    if (kind_ >= Kind::Float) {
      slot = convert<T>(Complex128(real_, imaginary_));
    } else {
      slot = is_unsigned_ ? convert<T>(static_cast<uint64_t>(integer_)) : convert<T>(integer_);
    }
  });
}

bool Scalar::fits(DType dtype) const {
  return visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (kind_ >= Kind::Float) return false;
      return is_unsigned_ ? std::in_range<T>(static_cast<uint64_t>(integer_))
                          : std::in_range<T>(integer_);
    } else {
      return true;
    }
  });
}

int64_t Scalar::to_int() const { return kind_ >= Kind::Float ? convert<int64_t>(real_) : integer_; }

double Scalar::to_double() const {
  double value = 0;
  store(&value, DType::Float64);
  return value;
}

}  // namespace sorus
