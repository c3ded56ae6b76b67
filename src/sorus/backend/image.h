#pragma once

// Kernels over images work channels-last: the shape reads (batch, channels, spatial...), while in
// memory the channels of a pixel lie together.

#include <array>

#include "sorus/backend/arrange.h"
#include "sorus/backend/sweep.h"
#include "sorus/ops/window.h"

namespace sorus::backend {

inline Dims channels_last_order(size_t rank) {
  Dims order = iota_dims(rank);
  order.erase(1);
  order.push_back(1);
  return order;
}

inline Tensor channels_last(const Tensor& x, DType dtype) {
  return arranged(x, dtype, channels_last_order(x.rank()));
}

inline Tensor empty_channels_last(const Dims& shape, DType dtype, Device device = kCpu) {
  return Tensor::empty(shape, dense_strides(shape, channels_last_order(shape.size())), dtype,
                       device);
}

// `window` is resolved; `input` and `output` are whole shapes.
inline Sweep make_sweep(const Window& window, const Dims& input, const Dims& output) {
  Sweep sweep;
  const std::array axes{&sweep.depth, &sweep.height, &sweep.width};
  for (size_t i = 0; i < window.rank(); ++i) {
    *axes[3 - window.rank() + i] = {input[i + 2],     output[i + 2],      window.size[i],
                                    window.stride[i], window.dilation[i], window.pad_before[i]};
  }
  return sweep;
}

}  // namespace sorus::backend
