#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

// Channels are axis 1; statistics and parameters are 1-D, in the dtype of x.
extern const Primitive batch_norm;  // (x, gamma, beta; double epsilon) -> y, mean, variance
// (y gradient, x, gamma, mean, variance; double epsilon) -> gradients of x, gamma and beta
extern const Primitive batch_norm_grad;
extern const Primitive scale_channels;  // (x, scale, shift) -> x · scale + shift

}  // namespace sorus::prim

namespace sorus::ops {

struct BatchNormState {
  Tensor gamma;
  Tensor beta;
  Tensor moving_mean;
  Tensor moving_variance;
};

// Normalises over every axis but axis 1. In training it uses the batch's statistics, and updates
// the moving ones: moving = momentum · moving + (1 - momentum) · batch, with the unbiased variance.
Tensor batch_norm(const Tensor& x, const BatchNormState& state, bool training, double momentum,
                  double epsilon);

}  // namespace sorus::ops
