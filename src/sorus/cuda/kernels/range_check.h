#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/fault_slot.h"

namespace sorus::cuda {

struct RangeCheckArguments {
  int64_t* out;
  const int64_t* in;
  int64_t count;
  // Values from `lowest` to `size - 1` pass, and the negative ones count from the end.
  int64_t lowest;
  int64_t size;
  int64_t skipped;  // what any other value becomes
  bool has_exempt;  // whether one of those is no fault
  int64_t exempt;
  FaultSlot slot;
};

}  // namespace sorus::cuda
