#pragma once

#include <cstdint>

#include "sorus/core/dtype.h"

namespace sorus::cuda {

// Adds `columns` values to each row of a dense matrix, in place.
void add_bias(DType dtype, void* matrix, int64_t rows, int64_t columns, const void* bias);

}  // namespace sorus::cuda
