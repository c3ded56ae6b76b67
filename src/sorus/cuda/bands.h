#pragma once

#include "sorus/cuda/runtime/launch.h"

namespace sorus::cuda {

// Finishes the gradients of a norm's gamma and beta: see `ParameterSumArguments` in kernels/rows.h.
inline constexpr KernelSource kAddBands{"rows.cuh", "add_bands"};

}  // namespace sorus::cuda
