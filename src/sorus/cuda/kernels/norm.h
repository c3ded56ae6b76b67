#pragma once

#include "sorus/cuda/kernels/reduction.h"

namespace sorus::cuda {

// Batch normalisation and its gradient are each a reduction that leaves a few coefficients for
// every channel, and then a pass that computes
//
//   (x - centre) · scale + shift [+ gradient · gradient_scale]
//
// Coefficients are kept in the type that arithmetic is done in, as one row of channels each.
enum Coefficient : uint8_t { kCentre, kScale, kShift, kGradientScale, kCoefficients };

// The reduction reads x, and gives the mean.
struct BatchStatisticsArguments {
  ReductionArguments reduction;
  const void* gamma;
  const void* beta;
  void* variance;
  void* coefficients;
  double epsilon;
};

// The reduction reads x and the gradient, and gives the gradient of gamma.
struct BatchGradientArguments {
  ReductionArguments reduction;
  const void* gamma;
  const void* mean;
  const void* variance;
  void* beta_gradient;
  void* coefficients;
  double epsilon;
  double count;  // of each channel's elements
};

// All three tensors are dense, and laid out alike. A thread takes several packs that lie `distance`
// apart, where the channels are the same, so it reads its coefficients once.
struct ChannelAffineArguments {
  static constexpr int kPacks = 4;

  void* output;
  const void* x;
  const void* gradient;
  const void* coefficients;
  int64_t count;
  int64_t distance;
  Divider channel_stride;
  Divider channels;
};

}  // namespace sorus::cuda
