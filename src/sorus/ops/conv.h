#pragma once

#include "sorus/core/primitive.h"
#include "sorus/ops/window.h"

namespace sorus::prim {

struct Conv {
  Window window;  // resolved
  int64_t groups;
  Dims input_size;  // the spatial sizes of the forward convolution's input
  bool operator==(const Conv&) const = default;
};

// Each of the three is linear in both inputs, and the other two are its derivatives.
extern const Primitive conv;              // (x, weight, optional bias; Conv)
extern const Primitive conv_input_grad;   // (output gradient, weight; Conv)
extern const Primitive conv_weight_grad;  // (x, output gradient; Conv)

}  // namespace sorus::prim

namespace sorus::ops {

// `weight` is (out, in / groups, window...); `bias` may be undefined. The result's shape reads
// channels-first, while in memory it may lie channels-last.
Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const Window& window,
            int64_t groups = 1);

// The adjoint of a convolution whose input has the spatial sizes `output_size`. `weight` is
// (in, out / groups, window...).
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const Window& window, const Dims& output_size, int64_t groups = 1);

}  // namespace sorus::ops
