#pragma once

// From cudnn.h: see Note [Our own declarations].

#include "sorus/cuda/api/driver.h"

namespace sorus::cuda::api {

// clang-format off
#define SORUS_CUDNN_CONSTANTS(X)

#define SORUS_CUDNN_FUNCTIONS(X) \
  X(size_t, cudnnGetVersion, ())
// clang-format on

SORUS_CUDNN_CONSTANTS(SORUS_API_CONSTANT)
SORUS_API_TABLE(Cudnn, SORUS_CUDNN_FUNCTIONS);

}  // namespace sorus::cuda::api
