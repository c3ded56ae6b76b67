#pragma once

// From cuda.h, the ways in which cuInit fails: see Note [Our own declarations].

#include "sorus/cuda/api/driver.h"

namespace sorus::cuda::api {

// clang-format off
#define SORUS_DRIVER_START_CONSTANTS(X)                                       \
  X(kDriverNotStarted, CUDA_ERROR_NOT_INITIALIZED, 3)                         \
  X(kDriverIsStub, CUDA_ERROR_STUB_LIBRARY, 34)                               \
  X(kInvalidDeviceList, CUDA_ERROR_INVALID_DEVICE, 101)                       \
  X(kSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY, 802)                        \
  X(kModuleMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                  \
  X(kNoForwardCompatibility, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)
// clang-format on

SORUS_DRIVER_START_CONSTANTS(SORUS_API_CONSTANT)

}  // namespace sorus::cuda::api
