#pragma once

// A block takes a square tile of one head's scores at a time, and holds it in its registers.

#include <cstdint>

#include "sorus/backend/dropout_rule.h"

namespace sorus::cuda {

inline constexpr int kScoreTile = 64;  // its side, and the columns of a head that are read together

// A tensor of (batch, heads, rows, columns).
struct HeadsArgument {
  void* data;
  int64_t strides[4];  // the last is 1, except for the bias
  int64_t rows;
  int64_t columns;
  bool is_packed;  // its rows are made of aligned packs of four
};

struct AttentionArguments {
  HeadsArgument q, k, v, result;
  HeadsArgument bias;  // of floats; null if there is none
  float* moments;
  int64_t heads;
  int64_t lookahead;
  float scale;
  bool spares_blind_queries;
  bool bias_replaces;
  bool drops;
  backend::DropoutRule dropout;

  // For the backward pass.
  HeadsArgument gradient, of_q, of_k, of_v;
  float* mean_gradients;  // by query, of its weights: the kernel for q leaves them for the other
};

}  // namespace sorus::cuda
