#pragma once

#include "sorus/ops/layer_norm.h"

namespace sorus::prim {

struct GroupNorm {
  int64_t groups;
  double epsilon;
  bool operator==(const GroupNorm&) const = default;
};

// For images whose groups are not stretches of memory, as channels-last ones. The statistics are
// (batch, groups). They and the 1-D parameters have the dtype of x, which is not a half.
extern const Primitive group_norm;  // (x, gamma, beta; GroupNorm) -> y, mean, variance
// (y gradient, x, gamma, mean, variance; GroupNorm) -> gradients of x, gamma and beta
extern const Primitive group_norm_grad;

}  // namespace sorus::prim

namespace sorus::ops {

// Standardizes each sample's groups of channels (axis 1), whose number divides the channels'. Each
// parameter has a value for each channel, or is undefined. The statistics are (batch, groups).
Standardized group_norm(const Tensor& x, int64_t groups, const Tensor& gamma, const Tensor& beta,
                        double epsilon);

}  // namespace sorus::ops
