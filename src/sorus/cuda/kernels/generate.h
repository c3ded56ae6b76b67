#pragma once

#include <cstdint>

#include "sorus/core/philox.h"

namespace sorus::cuda {

// Each thread makes 16 bytes, and `out` is aligned to them.
struct GenerateArguments {
  void* out;
  int64_t count;
  Philox generator;
};

}  // namespace sorus::cuda
