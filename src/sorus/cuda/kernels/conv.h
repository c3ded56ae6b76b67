#pragma once

#include <cstdint>

#include "sorus/backend/sweep.h"

namespace sorus::cuda {

// All three tensors are dense and channels-last. A kernel writes one of them.
struct ConvArguments {
  void* input;
  void* weight;
  void* output;
  backend::Sweep sweep;
  int64_t images;
  int64_t inputs;  // channels
  int64_t outputs;
  int64_t group_inputs;
  int64_t group_outputs;
};

}  // namespace sorus::cuda
