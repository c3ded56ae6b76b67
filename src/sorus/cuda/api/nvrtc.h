#pragma once

// From nvrtc.h: see Note [Our own declarations].

#include "sorus/cuda/api/declare.h"

struct _nvrtcProgram;  // NOLINT(bugprone-reserved-identifier)

namespace sorus::cuda::api {

using Program = _nvrtcProgram*;

// clang-format off
#define SORUS_NVRTC_CONSTANTS(X) \
  X(kNvrtcSuccess, NVRTC_SUCCESS, 0)

#define SORUS_NVRTC_FUNCTIONS(X)                                                              \
  X(int, nvrtcVersion, (int*, int*))                                                          \
  X(const char*, nvrtcGetErrorString, (int))                                                  \
  X(int, nvrtcGetNumSupportedArchs, (int*))                                                   \
  X(int, nvrtcGetSupportedArchs, (int*))                                                      \
  X(int, nvrtcCreateProgram, (Program*, const char*, const char*, int, const char* const*,    \
                              const char* const*))                                            \
  X(int, nvrtcDestroyProgram, (Program*))                                                     \
  X(int, nvrtcCompileProgram, (Program, int, const char* const*))                             \
  X(int, nvrtcGetProgramLogSize, (Program, size_t*))                                          \
  X(int, nvrtcGetProgramLog, (Program, char*))                                                \
  X(int, nvrtcGetCUBINSize, (Program, size_t*))                                               \
  X(int, nvrtcGetCUBIN, (Program, char*))                                                     \
  X(int, nvrtcGetPTXSize, (Program, size_t*))                                                 \
  X(int, nvrtcGetPTX, (Program, char*))
// clang-format on

SORUS_NVRTC_CONSTANTS(SORUS_API_CONSTANT)
SORUS_API_TABLE(Nvrtc, SORUS_NVRTC_FUNCTIONS);

}  // namespace sorus::cuda::api
