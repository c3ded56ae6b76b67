#pragma once

#include <optional>
#include <vector>

#include "sorus/core/primitive.h"
#include "sorus/ops/random.h"

namespace sorus::prim {

struct Attention {
  double scale = 1;
  // If set, query i sees only the keys up to i + lookahead.
  std::optional<int64_t> lookahead;
  double dropout = 0;
  // A query that sees no key gets zeros, or else NaN as from a softmax.
  bool spares_blind_queries = false;
  // Where the bias is not 0, it takes the place of the score. It then has no gradient.
  bool bias_replaces = false;
  // If given, those of the result or of the gradients, whose rows must be contiguous.
  std::vector<Dims> strides;

  bool operator==(const Attention&) const = default;
};

// dropout(softmax(scale · q kᵀ + bias)) v, without a whole matrix of scores. The shapes are
//
//   q (batch, heads, queries, depth)    bias (batch, heads, queries, keys), with any size as 1
//   k (batch, heads, keys, depth)       v (batch, heads, keys, value depth)
//
// A key of the generator is given if there is dropout, which draws as `prim::dropout` would on the
// scores. The moments are (batch, heads, queries, 2), in at least float32: the largest score of
// each query, and the factor that makes exp(score - largest) its weights.
extern const Primitive attention;  // (q, k, v[, bias][, key]; Attention) -> result, moments
// (its inputs, result, moments, result's gradient; Attention) -> gradients of q, k and v
extern const Primitive attention_grad;

// The inputs of either, by name. Those that are absent are undefined.
struct AttentionInputs {
  AttentionInputs(TensorSpan inputs, const Attention& options);
  explicit AttentionInputs(const Call& call);

  Attention options;
  Tensor q, k, v, bias, key;
  Tensor result, moments, gradient;
  int64_t batch, heads, queries, keys, depth, value_depth;
};

}  // namespace sorus::prim

namespace sorus::ops {

// See `prim::attention`. The bias may be undefined, or have fewer axes; -∞ in it hides a key.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& bias,
                 const prim::Attention& options, const Generator& generator = default_generator());

}  // namespace sorus::ops
