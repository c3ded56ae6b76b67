#pragma once

#include <cstdint>

#include "sorus/backend/dropout_rule.h"

namespace sorus::cuda {

// Both are row-major. Each thread takes the four elements of one block of the stream.
struct DropoutArguments {
  void* output;
  const void* input;
  int64_t count;
  bool is_aligned;  // the input, for packs of four
  backend::DropoutRule rule;
};

}  // namespace sorus::cuda
