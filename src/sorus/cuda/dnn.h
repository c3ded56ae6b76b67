#pragma once

// Convolutions by cuDNN.

#include <array>
#include <cstdint>

#include "sorus/core/tensor.h"
#include "sorus/ops/window.h"

namespace sorus::cuda::dnn {

// With less, only cuDNN's slowest engines apply.
inline constexpr int64_t kAlignment = 16;

// The three tensors of a convolution. Any one is computed from the other two.
enum Role : uint8_t { kInput, kWeight, kOutput };
using ByRole = std::array<Tensor, 3>;

// False, with nothing done, if the library has no engine for this. The tensors are dense, aligned,
// channels-last and not empty. The number of groups follows from their shapes.
bool convolve(Role result, const ByRole& tensors, const Window& window);

}  // namespace sorus::cuda::dnn
