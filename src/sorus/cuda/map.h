#pragma once

// Launching element-wise kernels.

#include "sorus/core/tensor.h"

namespace sorus::cuda {

// An instance of `map` in kernels/map.cuh, apart from its width.
struct MapKernel {
  const char* function;
  DType computed;
  DType out;
  DType in;
};

// Inputs are broadcast to the output. One on the host is a single value, and goes with the launch.
void map(const MapKernel& kernel, const Tensor& output, TensorSpan inputs);

}  // namespace sorus::cuda
