// Softmax and cross entropy.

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

}  // namespace

void add_neural(SimdKernels& table) {
  table.softmax = softmax;
  table.log_softmax = log_softmax;
  table.cross_entropy = cross_entropy;
  table.cross_entropy_grad = cross_entropy_grad;
}

}  // namespace sorus::cpu::SORUS_ISA
