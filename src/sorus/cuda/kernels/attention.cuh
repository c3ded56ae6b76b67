#pragma once

// Attention and its gradients: see attention.h. The queries' gradients and the keys' have a kernel
// each, so that every sum belongs to one block and has a fixed order. kTiles tiles side by side
// cover a head's columns.

#include <limits>

#include "sorus/cuda/kernels/block.cuh"
#include "sorus/cuda/kernels/head_tiles.cuh"

namespace sorus::cuda {

SORUS_INLINE float hidden() { return -std::numeric_limits<float>::infinity(); }

// Over the threads that share rows.
template <class Combine>
SORUS_INLINE Four along_rows(Four values, const Combine& combine) {
  return warp_reduce<kSide>(values, [&](Four a, const Four& b) {
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i) a[i] = combine(a[i], b[i]);
    return a;
  });
}

SORUS_INLINE Four row_totals(Four values) {
  return along_rows(values, [](float a, float b) { return a + b; });
}

// A block's head, and its band of that head's rows: either queries or keys.
template <class T>
class AttentionBlock {
 public:
  SORUS_INLINE AttentionBlock(const AttentionArguments& arguments, int64_t rows)
      : a_(arguments),
        bands_((rows + kScoreTile - 1) / kScoreTile),
        number_(blockIdx.x / bands_),
        q(head(a_.q)),
        k(head(a_.k)),
        v(head(a_.v)) {}

  SORUS_INLINE Head<T> head(const HeadsArgument& all) const { return {all, number_, a_.heads}; }
  SORUS_INLINE int64_t top() const { return blockIdx.x % bands_ * kScoreTile; }
  // Among those of all heads. Past the last, it is the last.
  SORUS_INLINE int64_t query_number(int64_t query) const {
    return number_ * q.rows() + min(query, q.rows() - 1);
  }
  SORUS_INLINE int64_t end_of_sight(int64_t first_query) const {
    return min(first_query + kScoreTile + a_.lookahead, k.rows());
  }

  // False, in the whole block, if all are hidden.
  SORUS_INLINE bool score(Patch& scores, TilePair& room, int64_t first_query,
                          int64_t first_key) const {
    const int64_t query = first_query + patch_row();
    const int64_t key = first_key + patch_column();
    scores = a_.bias.data != nullptr ? bias_patch(first_query, first_key) : Patch{};
    bool shows_any = false;
    for_each_in_patch([&](int i, int j) {
      if (query + i >= q.rows() || key + j >= min(k.rows(), query + i + a_.lookahead + 1)) {
        scores[i][j] = hidden();
      }
      shows_any |= scores[i][j] != hidden();
    });
    if (__syncthreads_or(shows_any) == 0) return false;
    const Patch products = dot_rows(room, q, first_query, k, first_key);
    for_each_in_patch([&](int i, int j) {
      if (a_.bias_replaces ? scores[i][j] != 0 : scores[i][j] == hidden()) return;
      scores[i][j] = fma(products[i][j], a_.scale, scores[i][j]);
    });
    return true;
  }

  SORUS_INLINE Patch dropout_factors(int64_t first_query, int64_t first_key) const {
    Patch factors;
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i) {
      factors[i] = {{1, 1, 1, 1}};
      if (!a_.drops) continue;
      const int64_t position =
          query_number(first_query + patch_row() + i) * k.rows() + first_key + patch_column();
      Philox::Block block = a_.dropout.generator.block(position / 4);
      if (position % 4 != 0) block = straddling(block, position);
      SORUS_UNROLL
      for (int j = 0; j < 4; ++j) factors[i][j] = a_.dropout.factor<float>(block.word[j]);
    }
    return factors;
  }

  // Turns scores into the weights that dropout left, and returns the gradients of the products.
  SORUS_INLINE Patch differentiate(Patch& scores, TilePair& room, int64_t first_query,
                                   int64_t first_key, const Four& mean_gradients) const {
    Patch gradients = dot_rows(room, head(a_.gradient), first_query, v, first_key);
    const Patch kept = dropout_factors(first_query, first_key);
    for_each_in_patch([&](int i, int j) {
      const float* moments = a_.moments + 2 * query_number(first_query + patch_row() + i);
      const float weight = exp(scores[i][j] - moments[0]) * moments[1];
      scores[i][j] = weight * kept[i][j];
      gradients[i][j] = weight * (gradients[i][j] * kept[i][j] - mean_gradients[i]) * a_.scale;
    });
    if (a_.bias_replaces) {
      const Patch bias = bias_patch(first_query, first_key);
      for_each_in_patch([&](int i, int j) {
        if (bias[i][j] != 0) gradients[i][j] = 0;
      });
    }
    return gradients;
  }

 private:
  SORUS_INLINE Patch bias_patch(int64_t first_query, int64_t first_key) const {
    const Head<float> bias(a_.bias, number_, a_.heads);
    Patch patch;
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i)
      patch[i] = bias.read(first_query + patch_row() + i, first_key + patch_column());
    return patch;
  }

  // The four words from `position` on, the first of which lie in `block`.
  SORUS_INLINE Philox::Block straddling(Philox::Block block, int64_t position) const {
    const Philox::Block next = a_.dropout.generator.block(position / 4 + 1);
    SORUS_UNROLL
    for (int step = 0; step < 3; ++step) {
      if (step < position % 4)
        block = {{block.word[1], block.word[2], block.word[3], next.word[step]}};
    }
    return block;
  }

  const AttentionArguments& a_;
  int64_t bands_;
  int64_t number_;

 public:
  const Head<T> q, k, v;
};

template <class T, int kTiles>
void attention(const AttentionArguments& a) {
  __shared__ TilePair room;
  const AttentionBlock<T> block(a, a.q.rows);
  const int64_t top = block.top();
  const float lowest = std::numeric_limits<float>::lowest();
  Four largest{{lowest, lowest, lowest, lowest}};
  Four sums{};  // of this thread's terms
  Patch results[kTiles] = {};
  const auto scale_results = [&](const Four& factors) {
    SORUS_UNROLL
    for (Patch& patch : results)
      for_each_in_patch([&](int i, int j) { patch[i][j] *= factors[i]; });
  };

  SORUS_KEEP_LOOP
  for (int64_t key = 0; key < block.end_of_sight(top); key += kScoreTile) {
    Patch terms;
    if (!block.score(terms, room, top, key)) continue;
    Four earlier = largest;
    for_each_in_patch([&](int i, int j) { largest[i] = fmax(largest[i], terms[i][j]); });
    largest = along_rows(largest, [](float x, float y) { return fmax(x, y); });
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i) {
      earlier[i] = exp(earlier[i] - largest[i]);
      sums[i] *= earlier[i];
    }
    scale_results(earlier);
    const Patch kept = block.dropout_factors(top, key);
    for_each_in_patch([&](int i, int j) {
      const float term = exp(terms[i][j] - largest[i]);
      sums[i] += term;
      terms[i][j] = term * kept[i][j];
    });
    add_weighted_rows<false>(results, room, terms, block.v, key);
  }

  Four factors = row_totals(sums);
  SORUS_UNROLL
  for (int i = 0; i < 4; ++i) {
    factors[i] = factors[i] == 0 && a.spares_blind_queries ? 1 : 1 / factors[i];
    const int64_t query = top + patch_row() + i;
    if (patch_column() > 0 || query >= a.q.rows) continue;
    store<2>(a.moments + 2 * block.query_number(query), {{largest[i], factors[i]}});
  }
  scale_results(factors);
  block.head(a.result).write(results, top);
}

template <class T, int kTiles>
void attention_query_grad(const AttentionArguments& a) {
  __shared__ TilePair room;
  const AttentionBlock<T> block(a, a.q.rows);
  const int64_t top = block.top();
  Four means{};
  SORUS_KEEP_LOOP
  for (int column = patch_column(); column < a.v.columns; column += kScoreTile) {
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Four result = block.head(a.result).read(top + patch_row() + i, column);
      const Four gradient = block.head(a.gradient).read(top + patch_row() + i, column);
      SORUS_UNROLL
      for (int j = 0; j < 4; ++j) means[i] += result[j] * gradient[j];
    }
  }
  means = row_totals(means);
  SORUS_UNROLL
  for (int i = 0; i < 4; ++i) {
    const int64_t query = top + patch_row() + i;
    if (patch_column() == 0 && query < a.q.rows)
      a.mean_gradients[block.query_number(query)] = means[i];
  }

  Patch of_q[kTiles] = {};
  SORUS_KEEP_LOOP
  for (int64_t key = 0; key < block.end_of_sight(top); key += kScoreTile) {
    Patch scores;
    if (!block.score(scores, room, top, key)) continue;
    const Patch of_products = block.differentiate(scores, room, top, key, means);
    add_weighted_rows<false>(of_q, room, of_products, block.k, key);
  }
  block.head(a.of_q).write(of_q, top);
}

template <class T, int kTiles>
void attention_key_grad(const AttentionArguments& a) {
  __shared__ TilePair room;
  const AttentionBlock<T> block(a, a.k.rows);
  const int64_t key = block.top();
  Patch of_k[kTiles] = {};
  Patch of_v[kTiles] = {};
  SORUS_KEEP_LOOP
  for (int64_t top = max(key - a.lookahead, int64_t{0}); top < a.q.rows; top += kScoreTile) {
    Patch weights;
    if (!block.score(weights, room, top, key)) continue;
    Four means;
    SORUS_UNROLL
    for (int i = 0; i < 4; ++i)
      means[i] = a.mean_gradients[block.query_number(top + patch_row() + i)];
    const Patch of_products = block.differentiate(weights, room, top, key, means);
    add_weighted_rows<true>(of_v, room, weights, block.head(a.gradient), top);
    add_weighted_rows<true>(of_k, room, of_products, block.q, top);
  }
  block.head(a.of_k).write(of_k, key);
  block.head(a.of_v).write(of_v, key);
}

}  // namespace sorus::cuda
