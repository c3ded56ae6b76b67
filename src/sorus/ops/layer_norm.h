#pragma once

#include "sorus/core/primitive.h"

namespace sorus::prim {

struct LayerNorm {
  double epsilon;
  bool centres;  // or else the mean is taken to be 0, which makes it an RMS norm
  bool operator==(const LayerNorm&) const = default;
};

// Over the last axis. The statistics keep it, with size 1. They and the 1-D parameters are float32
// if x is a half, and otherwise have its dtype.
extern const Primitive layer_norm;  // (x[, gamma[, beta]]; LayerNorm) -> y, mean, variance
// (y gradient, x, mean, variance[, gamma]; LayerNorm) -> gradients of x[, gamma, beta]
extern const Primitive layer_norm_grad;

}  // namespace sorus::prim

namespace sorus::ops {

struct Standardized {
  Tensor values;
  // They broadcast to the values, and carry no gradient.
  Tensor mean;
  Tensor variance;
};

// Gives the axes from `first_axis` on a mean of 0 and a variance of 1, then multiplies by `gamma`
// and adds `beta`. Each of those broadcasts to `x`, or is undefined.
Standardized layer_norm(const Tensor& x, int64_t first_axis, const Tensor& gamma,
                        const Tensor& beta, double epsilon, bool centres = true);

}  // namespace sorus::ops
