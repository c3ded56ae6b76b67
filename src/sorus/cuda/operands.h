#pragma once

#include "sorus/backend/arrange.h"

namespace sorus::cuda {

// A new row-major copy of `x` on `device`. `x` lies there, or is a single value on the host.
inline Tensor fresh_copy(const Tensor& x, DType dtype, Device device) {
  Tensor result = Tensor::empty(x.shape(), dtype, device);
  backend::copy_into(result, x);
  return result;
}

// The same, or `x` itself if that will do.
inline Tensor row_major_on(const Tensor& x, DType dtype, Device device) {
  return x.device() == device ? backend::row_major(x, dtype) : fresh_copy(x, dtype, device);
}

}  // namespace sorus::cuda
