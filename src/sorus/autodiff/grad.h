#pragma once

#include <functional>
#include <vector>

#include "sorus/core/tensor.h"

namespace sorus {

struct ValueAndGrad {
  Tensor value;
  std::vector<Tensor> gradients;
};

// Runs `function`, and differentiates the sum of its result for each of `sources`. Calls nest.
ValueAndGrad value_and_grad(const std::function<Tensor()>& function, TensorSpan sources);

}  // namespace sorus
