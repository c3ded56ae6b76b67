#pragma once

#include <cstdint>
#include <optional>

#include "sorus/data/transform.h"

namespace sorus::data {

// Numbered as MindSpore's `Inter`. Lanczos and PilCubic are Pillow's filters, the others OpenCV's.
enum class Interpolation : uint8_t { kNearest, kLanczos, kLinear, kCubic, kArea, kPilCubic };

// Resizes (height, width) or (..., height, width, channels), keeping the dtype. Without a width,
// `size` is that of the shorter side, and the image keeps its proportions.
TransformPtr resize(int64_t size, std::optional<int64_t> width, Interpolation interpolation);

}  // namespace sorus::data
