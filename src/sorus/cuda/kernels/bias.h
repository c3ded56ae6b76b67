#pragma once

#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

struct BiasArguments {
  void* rows;
  const void* bias;
  int64_t packs;
  Divider packs_in_row;
};

}  // namespace sorus::cuda
