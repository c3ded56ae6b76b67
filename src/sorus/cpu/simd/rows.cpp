// Layer norm, dropout and the steps of attention between its products.

#include "sorus/cpu/row_kernels.h"
#include "sorus/cpu/simd/philox.h"
#include "sorus/cpu/simd/row_sums.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

SORUS_INLINE float inverse_deviation(const LayerRows& norm, int64_t row) {
  return 1 / __builtin_sqrtf(norm.variance[row] + norm.epsilon);
}

[[gnu::flatten]] void layer_norm(float* result, const LayerRows& shared, int64_t first,
                                 int64_t last) {
  const LayerRows norm = shared;  // a copy that no store can alias
  const int64_t columns = norm.columns;
  const auto count = static_cast<float>(columns);
  for (int64_t row = first; row < last; ++row) {
    const float* x = norm.x + row * columns;
    float* out = result + row * columns;
    const auto value = [=](int64_t j, int64_t n) { return Vec::load(x + j, n); };
    const float mean = norm.centres ? row_sum(columns, value) / count : 0;
    const auto square = [=](int64_t j, int64_t n) {
      const Vec centred = value(j, n) - mean;
      return centred * centred;
    };
    norm.mean[row] = mean;
    norm.variance[row] = row_sum(columns, square) / count;
    const float scale = inverse_deviation(norm, row);
    for_each_vector(0, columns, [=](int64_t j, auto n) {
      Vec y = (value(j, n) - mean) * scale;
      if (norm.gamma) y = y * Vec::load(norm.gamma + j, n);
      if (norm.beta) y = y + Vec::load(norm.beta + j, n);
      y.store(out + j, n);
    });
  }
}

template <bool kHasGamma>
SORUS_INLINE void layer_norm_grad_row(float* out, float* sums, const float* gradient,
                                      const LayerRows& norm, int64_t row) {
  const int64_t columns = norm.columns;
  const auto count = static_cast<float>(columns);
  const float* x = norm.x + row * columns;
  const float* gamma = norm.gamma;
  const float mean = norm.mean[row];
  const float scale = inverse_deviation(norm, row);
  const auto standard = [=](int64_t j, int64_t n) { return (Vec::load(x + j, n) - mean) * scale; };
  const auto scaled = [=](int64_t j, int64_t n) {
    const Vec g = Vec::load(gradient + j, n);
    return kHasGamma ? g * Vec::load(gamma + j, n) : g;
  };
  const float along =
      row_sum(columns, [=](int64_t j, int64_t n) { return scaled(j, n) * standard(j, n); }) / count;
  const float level = norm.centres ? row_sum(columns, scaled) / count : 0;
  for_each_vector(0, columns, [=](int64_t j, auto n) {
    const Vec g = Vec::load(gradient + j, n);
    const Vec z = standard(j, n);
    ((scaled(j, n) - level - z * along) * scale).store(out + j, n);
    if constexpr (kHasGamma) {
      (Vec::load(sums + j, n) + g * z).store(sums + j, n);
      (Vec::load(sums + columns + j, n) + g).store(sums + columns + j, n);
    }
  });
}

[[gnu::flatten]] void layer_norm_grad(float* out, float* sums, const float* gradient,
                                      const LayerRows& norm, int64_t first, int64_t last) {
  if (norm.gamma) __builtin_memset(sums, 0, 2 * norm.columns * sizeof(float));
  for (int64_t row = first; row < last; ++row) {
    const int64_t start = row * norm.columns;
    if (norm.gamma) {
      layer_norm_grad_row<true>(out + start, sums, gradient + start, norm, row);
    } else {
      layer_norm_grad_row<false>(out + start, sums, gradient + start, norm, row);
    }
  }
}

[[gnu::flatten]] void softmax_grad(float* out, const float* gradient, const float* y, int64_t rows,
                                   int64_t columns) {
  for (int64_t i = 0; i < rows; ++i, out += columns, gradient += columns, y += columns) {
    const float mean = row_sum(columns, [=](int64_t j, int64_t n) {
      return Vec::load(gradient + j, n) * Vec::load(y + j, n);
    });
    for_each_vector(0, columns, [=](int64_t j, auto n) {
      (Vec::load(y + j, n) * (Vec::load(gradient + j, n) - mean)).store(out + j, n);
    });
  }
}

constexpr int64_t kDrawnAtOnce = 512;
constexpr int64_t kDrawnRoom = kDrawnAtOnce + kPhiloxWords + kWidth;

// Returns where the word at `position` lies in `room`. A whole vector can be read at each word.
[[gnu::noinline]] const uint32_t* draw(uint32_t (&room)[kDrawnRoom], Philox generator,
                                       int64_t position, int64_t count) {
  const PhiloxLanes philox(generator);
  int64_t drawn = 0;
  for (; drawn < position % 4 + count; drawn += kPhiloxWords) {
    philox.draw(room + drawn, (position + drawn) / 4);
  }
  __builtin_memset(room + drawn, 0, sizeof(Words));
  return room + position % 4;
}

// Calls body(j, count, factors of dropout) as `for_each_vector` does.
template <class Body>
SORUS_INLINE void with_dropout(const DropoutRule& rule, int64_t position, int64_t count,
                               const Body& body) {
  alignas(64) uint32_t room[kDrawnRoom];
  const Vec scale = static_cast<float>(rule.scale);
  const auto least_kept = static_cast<int32_t>(rule.least_kept);
  for (int64_t first = 0; first < count; first += kDrawnAtOnce) {
    const int64_t last = smaller(first + kDrawnAtOnce, count);
    const uint32_t* words = draw(room, rule.generator, position + first, last - first);
    for_each_vector(first, last, [&](int64_t j, auto n) {
      Words drawn;
      __builtin_memcpy(&drawn, words + (j - first), sizeof drawn);
      body(j, n, select(Ints(drawn >> 8) < least_kept, 0.F, scale));
    });
  }
}

void dropout(float* out, const float* in, const DropoutRule& rule, int64_t position,
             int64_t count) {
  with_dropout(rule, position, count, [=](int64_t j, int64_t n, Vec factors) {
    (Vec::load(in + j, n) * factors).store(out + j, n);
  });
}

// It is stored before the largest is subtracted. Were the product fused with that subtraction, the
// largest score would not cancel.
SORUS_INLINE Vec store_score(const ScoreRow& row, int64_t j, int64_t n) {
  const Vec bias = row.bias ? Vec::load(row.bias + j, n) : Vec(0.F);
  Vec score = Vec::load(row.products + j, n) * row.scale + bias;
  if (row.bias_replaces) score = select(bias == 0.F, score, bias);
  score.store(row.products + j, n);
  return score;
}

[[gnu::flatten]] float extend_softmax(const ScoreRow& shared, RunningSoftmax& softmax) {
  const ScoreRow row = shared;
  const float largest = row_maximum(row.count, softmax.largest,
                                    [=](int64_t j, int64_t n) { return store_score(row, j, n); });
  const float sum = row_sum(row.count, [=](int64_t j, int64_t n) {
    const Vec term = exp_of_negative(Vec::load(row.products + j, n) - largest);
    term.store(row.products + j, n);
    return term;
  });
  const float factor = exp_of_negative(softmax.largest - largest).lanes[0];
  softmax = {largest, softmax.sum * factor + sum};
  return factor;
}

[[gnu::flatten]] void attention_grad(const ScoreRow& shared, float* gradients, QueryMoments query,
                                     const DropoutRule* rule, int64_t position) {
  const ScoreRow row = shared;
  for_each_vector(0, row.count, [=](int64_t j, auto n) { store_score(row, j, n); });
  const auto body = [=](int64_t j, int64_t n, Vec kept) {
    const Vec weight =
        exp_of_negative(Vec::load(row.products + j, n) - query.largest) * query.factor;
    const Vec excess = Vec::load(gradients + j, n) * kept - query.mean_gradient;
    (weight * kept).store(row.products + j, n);
    Vec of_product = weight * excess * row.scale;
    if (row.bias_replaces) of_product = select(Vec::load(row.bias + j, n) == 0.F, of_product, 0.F);
    of_product.store(gradients + j, n);
  };
  if (rule) {
    with_dropout(*rule, position, row.count, body);
  } else {
    for_each_vector(0, row.count, [=](int64_t j, auto n) { body(j, n, 1.F); });
  }
}

}  // namespace

extern constinit const RowKernels kRowKernels{
    .layer_norm = layer_norm,
    .layer_norm_grad = layer_norm_grad,
    .softmax_grad = softmax_grad,
    .dropout = dropout,
    .extend_softmax = extend_softmax,
    .attention_grad = attention_grad,
};

}  // namespace sorus::cpu::SORUS_ISA
