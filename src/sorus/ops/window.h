#pragma once

#include <string_view>

#include "sorus/core/dims.h"

namespace sorus {

// How a window slides over the spatial axes of a (batch, channels, spatial...) tensor. Every list
// has one entry per spatial axis, of which there are one to three.
struct Window {
  enum class Fit : uint8_t {
    Floor,  // only windows that lie within the padded input
    Ceil,   // also a last one that sticks out
    Same,   // pad so that the output is ceil(input / stride); the odd one goes after
  };

  Dims size;
  Dims stride;
  Dims dilation;
  Dims pad_before;
  Dims pad_after;
  Fit fit = Fit::Floor;

  size_t rank() const { return size.size(); }
  // The distance from the window's first element to just past its last.
  int64_t extent(size_t axis) const { return (size[axis] - 1) * dilation[axis] + 1; }

  // The same window as `Fit::Floor`, with the padding that `input` needs spelled out. Throws,
  // naming `operation`, for bad values and for an input that does not fit.
  Window resolved(std::string_view operation, const Dims& input) const;
  // For a resolved window.
  Dims output_shape(const Dims& input, int64_t channels) const;

  bool operator==(const Window&) const = default;
};

inline Dims spatial_sizes(const Dims& shape) { return {shape.begin() + 2, shape.end()}; }

// (batch, channels, sizes...)
Dims image_shape(int64_t batch, int64_t channels, const Dims& sizes);

}  // namespace sorus
