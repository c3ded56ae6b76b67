#pragma once

// Layer norm, group norm and softmax's gradient. A team of neighbouring threads passes over a row
// two or three times, and finds it in the cache after the first. All tensors are row-major.

#include <cstdint>

namespace sorus::cuda {

struct RowArguments {
  void* output;
  const void* input;
  const void* gradient;
  int64_t rows;
  int64_t columns;
  int team;  // a power of two

  // For layer norm, in at least float32. The parameters may be null.
  const void* gamma;
  const void* beta;
  void* mean;
  void* variance;
  double epsilon;
  bool centres;
};

// The gradients of gamma and beta are summed by bands of rows, a row of the grid each. A second
// launch adds the bands. A block takes as many columns as a warp has lanes.
struct ParameterSumArguments {
  RowArguments norm;
  void* partial;  // by band and column, a pair
  int64_t bands;
  void* of_gamma;
  void* of_beta;
};

// Group norm of channels-last images, which are rows of pixels. A block takes one sample's group,
// and each of its threads one channel of that. The gradient leaves a band for each sample.
struct GroupArguments {
  ParameterSumArguments all;
  int64_t pixels;
  int group_size;  // at most kThreads
};

}  // namespace sorus::cuda
