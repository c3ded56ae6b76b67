#pragma once

#include "sorus/core/dtype.h"
#include "sorus/cuda/kernels/product.h"

namespace sorus::cuda {

// By cuBLASLt, or by our own kernel where it has no algorithm. The result is not empty.
void multiply(DType dtype, const Product& product);

}  // namespace sorus::cuda
