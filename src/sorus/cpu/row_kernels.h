#pragma once

// The float32 inner loops of layer norm, dropout and attention. Like those of simd.h, they are
// compiled once per instruction set, are serial, and know nothing of tensors.

#include <cstdint>

#include "sorus/backend/dropout_rule.h"

namespace sorus::cpu {

using backend::DropoutRule;

// Contiguous rows. The parameters have an entry per column, or are null; the statistics have one
// per row.
struct LayerRows {
  int64_t columns;
  const float* x;
  const float* gamma;
  const float* beta;
  float* mean;
  float* variance;
  float epsilon;
  bool centres;
};

// A stretch of one query's scores.
struct ScoreRow {
  float* products;    // with the keys; they are overwritten
  const float* bias;  // or null
  int64_t count;
  float scale;
  bool bias_replaces;  // the score, where it is not 0
};

// Of the scores so far.
struct RunningSoftmax {
  float largest;
  float sum;  // of exp(score - largest)
};

// What the backward pass knows about a query.
struct QueryMoments {
  float largest;
  float factor;
  float mean_gradient;  // of its weights, as they weigh it
};

struct RowKernels {
  void (*layer_norm)(float* out, const LayerRows& norm, int64_t first, int64_t last);
  // With a gamma, `sums` gets what these rows add to its gradient, and then to beta's.
  void (*layer_norm_grad)(float* out, float* sums, const float* gradient, const LayerRows& norm,
                          int64_t first, int64_t last);
  void (*softmax_grad)(float* out, const float* gradient, const float* y, int64_t rows,
                       int64_t columns);

  // For the `count` elements that start at `position` of the stream. `out` may be `in`.
  void (*dropout)(float* out, const float* in, const DropoutRule& rule, int64_t position,
                  int64_t count);

  // Turns products into terms of the sum. Returns the factor that brings earlier terms into line.
  float (*extend_softmax)(const ScoreRow& row, RunningSoftmax& softmax);
  // Turns products into weights, and the weights' gradients into the products'. `rule` may be null.
  void (*attention_grad)(const ScoreRow& row, float* gradients, QueryMoments query,
                         const DropoutRule* rule, int64_t position);
};

const RowKernels& row_kernels();

}  // namespace sorus::cpu
