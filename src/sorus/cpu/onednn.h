#pragma once

// What oneDNN does for us. Each function returns false if it has done nothing: in the portable
// build always, and otherwise where it has no fast way.

#include "sorus/cpu/simd.h"
#include "sorus/ops/conv.h"

namespace sorus::cpu {

// A convolution's tensors, none of them empty. The images are channels-last.
struct ConvTensors {
  enum class Target : uint8_t { Output, Input, Weight };

  Target target;  // the one to compute, from the other two
  Tensor input;
  Tensor weight;  // row-major
  Tensor output;
  Tensor bias;  // optional, for Target::Output
};

namespace onednn {

bool multiply(const Product<float>& product);
bool convolve(const prim::Conv& conv, const ConvTensors& tensors);

}  // namespace onednn
}  // namespace sorus::cpu
