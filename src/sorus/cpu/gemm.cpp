#include "sorus/cpu/gemm.h"

#include <algorithm>
#include <vector>

#include "sorus/core/element.h"
#include "sorus/core/tensor.h"
#include "sorus/cpu/onednn.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu {
namespace {

// Multiply-adds that are worth a thread of their own.
constexpr int64_t kGrainWork = 1 << 17;

template <class T>
Product<T> rows_of(Product<T> p, int64_t first, int64_t last) {
  p.m = last - first;
  p.a.data = p.a.at(first, 0);
  p.c += first * p.c_stride;
  return p;
}

template <class T>
Product<T> columns_of(Product<T> p, int64_t first, int64_t last) {
  p.n = last - first;
  p.b.data = p.b.at(0, first);
  p.c += first;
  if (p.bias != nullptr) p.bias += first;
  return p;
}

template <class T>
void multiply_plainly(const Product<T>& p) {
  constexpr int64_t kBlock = 128;
  for (int64_t i = 0; i < p.m && !p.accumulate; ++i) {
    for (int64_t j = 0; j < p.n; ++j) p.c[i * p.c_stride + j] = p.bias ? p.bias[j] : T(0);
  }
  std::vector<T> block(std::min(kBlock, p.k) * std::min(kBlock, p.n));
  for (int64_t first_k = 0; first_k < p.k; first_k += kBlock) {
    for (int64_t column = 0; column < p.n; column += kBlock) {
      const int64_t depth = std::min(kBlock, p.k - first_k);
      const int64_t width = std::min(kBlock, p.n - column);
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < width; ++j) block[k * width + j] = *p.b.at(first_k + k, column + j);
      }
      for (int64_t i = 0; i < p.m; ++i) {
        T* out = p.c + i * p.c_stride + column;
        for (int64_t k = 0; k < depth; ++k) {
          const T factor = *p.a.at(i, first_k + k);
          const T* row = block.data() + k * width;
#pragma omp simd
          for (int64_t j = 0; j < width; ++j) {
            out[j] = math::Add::apply(out[j], math::Mul::apply(factor, row[j]));
          }
        }
      }
    }
  }
}

float* thread_scratch() {
  thread_local const Tensor scratch = Tensor::empty({kProductScratch}, DType::Float32);
  return scratch.data<float>();
}

// Computes cᵀ = bᵀ · aᵀ. For a few rows times a transposed b, which is a layer's forward pass on a
// batch, that packs the small a and streams the weights as they lie.
void multiply_swapped(const Product<float>& p) {
  const Tensor flipped = Tensor::empty({p.n, p.m}, DType::Float32);
  simd().multiply({p.n, p.m, p.k, p.b.transposed(), p.a.transposed(), flipped.data<float>(), p.m},
                  thread_scratch());
  simd().transpose(p.c, p.c_stride, flipped.data<float>(), p.m, p.n, p.m, p.bias);
}

void multiply_directly(const Product<float>& p) { simd().multiply(p, thread_scratch()); }

// Each thread multiplies by its own rows of b, and then the partial results are added.
void multiply_by_depth(const Product<float>& p, int64_t shares) {
  const Tensor partial = Tensor::empty({shares, p.m, p.n}, DType::Float32);
  parallel_for(shares, 1, [&](int64_t first, int64_t last) {
    for (int64_t share = first; share < last; ++share) {
      const int64_t k = p.k * share / shares;
      Product<float> part = p;
      part.k = p.k * (share + 1) / shares - k;
      part.a.data = p.a.at(0, k);
      part.b.data = p.b.at(k, 0);
      part.c = partial.data<float>() + share * p.m * p.n;
      part.c_stride = p.n;
      multiply_directly(part);
    }
  });
  static const ReduceLoop<float> add = simd().find_reduction(math::Add::kName);
  parallel_for(p.m, grain_for(shares * p.n), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      add(p.c + i * p.c_stride, partial.data<float>() + i * p.n, shares, p.n, p.m * p.n);
    }
  });
}

// Note [Weights stay with their thread]
// With a small batch, moving a layer's weights between cores can cost as much as multiplying by
// them, above all between cores that share no cache. So the layer's three products and the
// optimizer all give a thread the same rows of the weights, or of their gradient.
void multiply_floats(const Product<float>& p) {
  const int64_t width = simd().width;
  const int64_t threads = thread_count();
  const auto grain = [](int64_t work_per_item) { return kGrainWork / work_per_item + 1; };
  const auto by_columns = [&](void (*multiply)(const Product<float>&)) {
    parallel_for(ceil_div(p.n, width), grain(width * p.m * p.k), [&](int64_t first, int64_t last) {
      multiply(columns_of(p, first * width, std::min(last * width, p.n)));
    });
  };
  const bool is_forward = p.b.row_stride == 1 && p.b.column_stride != 1;
  const bool is_deep =
      threads > 1 && p.k >= 2 * threads * p.m && p.m * p.n * p.k >= threads * kGrainWork;
  const bool is_shallow = p.k < p.m && p.m >= width * threads;

  if (is_forward && p.m < p.n && !p.accumulate) {
    by_columns(multiply_swapped);
  } else if (is_deep && !is_forward && !p.accumulate && p.bias == nullptr) {
    multiply_by_depth(p, threads);
  } else if (p.n >= 2 * p.m && !is_shallow) {
    by_columns(multiply_directly);
  } else {
    parallel_for(p.m, grain(std::max(p.n, width) * p.k),
                 [&](int64_t first, int64_t last) { multiply_directly(rows_of(p, first, last)); });
  }
}

// oneDNN is level or ahead, except on tiny products and on those of a layer with a small batch.
bool ours_is_faster(const Product<float>& p) {
  const int64_t side = std::min({p.m, p.n, p.k});
  return p.m * p.n * p.k < (1 << 16) || (side > 4 && side <= 256);
}

}  // namespace

template <class T>
void gemm(const Product<T>& p) {
  if (p.m == 0 || p.n == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    if (p.k > 0) {
      if (ours_is_faster(p) || !onednn::multiply(p)) multiply_floats(p);
      return;
    }
  }
  parallel_for(p.m, grain_for(p.n * p.k),
               [&](int64_t first, int64_t last) { multiply_plainly(rows_of(p, first, last)); });
}

template void gemm(const Product<float>&);
template void gemm(const Product<double>&);
template void gemm(const Product<int64_t>&);
template void gemm(const Product<Complex128>&);

}  // namespace sorus::cpu
