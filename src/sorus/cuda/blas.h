#pragma once

// Products by cuBLASLt.

#include "sorus/core/dtype.h"
#include "sorus/cuda/kernels/product.h"

namespace sorus::cuda::blas {

// Some of its kernels fail on more, although the heuristic offers them.
inline constexpr int64_t kMostBatches = 0xffff;
// For a size, and for the stride of lines.
inline constexpr int64_t kLargestSize = 0x7fffffff;

// False, with nothing done, if the library has no algorithm for this. The result is not empty.
bool multiply(DType dtype, const Product& product);

}  // namespace sorus::cuda::blas
