#pragma once

#include <vector>

#include "sorus/core/primitive.h"
#include "sorus/cpu/simd.h"

namespace sorus::cpu {

// What is left to do of a call of `sgd_update` or `adam_update` on plain floats, once this is made.
struct UpdatePlan {
  explicit UpdatePlan(const Call& call);

  void (*loop)(const ParameterUpdate&, int64_t first, int64_t last);
  std::vector<ParameterUpdate> updates;
};

}  // namespace sorus::cpu
