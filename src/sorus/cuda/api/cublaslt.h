#pragma once

// From cublasLt.h: see Note [Our own declarations].

#include "sorus/cuda/api/driver.h"

namespace sorus::cuda::api {

// clang-format off
#define SORUS_CUBLASLT_CONSTANTS(X)

#define SORUS_CUBLASLT_FUNCTIONS(X) \
  X(size_t, cublasLtGetVersion, ())
// clang-format on

SORUS_CUBLASLT_CONSTANTS(SORUS_API_CONSTANT)
SORUS_API_TABLE(CublasLt, SORUS_CUBLASLT_FUNCTIONS);

}  // namespace sorus::cuda::api
