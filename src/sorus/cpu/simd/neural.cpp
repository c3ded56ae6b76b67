// Softmax, cross entropy, normalisation and pooling.

#include "sorus/cpu/simd/kernels.h"
#include "sorus/cpu/simd/row_sums.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

struct RowSum {
  float largest;
  float sum;  // of exp(x - largest)
};

// Also keeps the terms of the sum, if `terms` is not null.
SORUS_INLINE RowSum sum_exponentials(float* terms, const float* row, int64_t columns) {
  const float largest =
      row_maximum(columns, -kInfinity, [=](int64_t j, int64_t n) { return Vec::load(row + j, n); });
  const float sum = row_sum(columns, [=](int64_t j, int64_t n) {
    // The next row comes from memory while this one is computed.
    __builtin_prefetch(row + columns + j, 0, 2);
    const Vec term = exp_of_negative(Vec::load(row + j, n) - largest);
    if (terms) term.store(terms + j, n);
    return term;
  });
  return {largest, sum};
}

SORUS_INLINE void scaled_softmax(float* out, const float* row, int64_t columns, float factor) {
  const float scale = factor / sum_exponentials(out, row, columns).sum;
  for_each_vector(0, columns,
                  [=](int64_t j, auto n) { (Vec::load(out + j, n) * scale).store(out + j, n); });
}

[[gnu::flatten]] void softmax(float* out, const float* in, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i)
    scaled_softmax(out + i * columns, in + i * columns, columns, 1);
}

[[gnu::flatten]] void log_softmax(float* out, const float* in, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i, in += columns, out += columns) {
    const RowSum row = sum_exponentials(nullptr, in, columns);
    const float log_sum = __builtin_logf(row.sum);
    for_each_vector(0, columns, [=](int64_t j, auto n) {
      (Vec::load(in + j, n) - row.largest - log_sum).store(out + j, n);
    });
  }
}

[[gnu::flatten]] void cross_entropy(float* losses, const float* logits, const int64_t* labels,
                                    int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i, logits += columns) {
    losses[i] = 0;
    if (labels[i] < 0) continue;
    const RowSum row = sum_exponentials(nullptr, logits, columns);
    losses[i] = row.largest - logits[labels[i]] + __builtin_logf(row.sum);
  }
}

[[gnu::flatten]] void cross_entropy_grad(float* out, const float* gradients, const float* logits,
                                         const int64_t* labels, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i, logits += columns, out += columns) {
    if (labels[i] < 0) {
      __builtin_memset(out, 0, columns * sizeof(float));
    } else {
      scaled_softmax(out, logits, columns, gradients[i]);
      out[labels[i]] -= gradients[i];
    }
  }
}

void column_moments(float* sums, float* products, const float* a, const float* a_centre,
                    const float* b, const float* b_centre, int64_t rows, int64_t columns) {
  for_each_vector(0, columns, [=](int64_t j, auto n) {
    const Vec a_shift = Vec::load(a_centre + j, n);
    const Vec b_shift = Vec::load(b_centre + j, n);
    Vec sum = 0.F;
    Vec product = 0.F;
    for (int64_t at = j; at < rows * columns; at += columns) {
      const Vec centred = Vec::load(a + at, n) - a_shift;
      sum = sum + centred;
      product = product + centred * (Vec::load(b + at, n) - b_shift);
    }
    sum.store(sums + j, n);
    product.store(products + j, n);
  });
}

void column_affine(float* out, const float* in, const float* other, const ColumnAffine& affine,
                   int64_t rows, int64_t columns) {
  for (int64_t start = 0; start < rows * columns; start += columns) {
    for_each_vector(0, columns, [=](int64_t j, auto n) {
      const Vec centred = Vec::load(in + start + j, n) - Vec::load(affine.centre + j, n);
      Vec result = centred * Vec::load(affine.scale + j, n) + Vec::load(affine.shift + j, n);
      if (other)
        result = result + Vec::load(other + start + j, n) * Vec::load(affine.other_scale + j, n);
      result.store(out + start + j, n);
    });
  }
}

void max_pool(float* out, int32_t* positions, const float* in, const Sweep& shared,
              int64_t channels, int64_t first, int64_t last) {
  const Sweep sweep = shared;  // a copy that no store can alias
  sweep.for_each_window(first, last,
                        [&](int64_t pixel, int64_t image, int64_t d, int64_t h, int64_t w) {
                          for_each_vector(0, channels, [&](int64_t c, auto n) {
                            Vec best = -kInfinity;
                            Ints winner = Ints{} - 1;
                            sweep.for_each_tap(d, h, w, [&](int64_t, int64_t source) {
                              const Vec x = Vec::load(in + (image + source) * channels + c, n);
                              const Ints wins = (x > best) | (x != x) | (winner < 0);
                              best = select(wins, x, best);
                              winner = wins ? Ints{} + static_cast<int32_t>(source) : winner;
                            });
                            best.store(out + pixel * channels + c, n);
                            Vec::from_bits(winner).store(
                                reinterpret_cast<float*>(positions) + pixel * channels + c, n);
                          });
                        });
}

}  // namespace

void add_neural(SimdKernels& table) {
  table.softmax = softmax;
  table.log_softmax = log_softmax;
  table.cross_entropy = cross_entropy;
  table.cross_entropy_grad = cross_entropy_grad;
  table.column_moments = column_moments;
  table.column_affine = column_affine;
  table.max_pool = max_pool;
}

}  // namespace sorus::cpu::SORUS_ISA
