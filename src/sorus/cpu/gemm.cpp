#include "sorus/cpu/gemm.h"

#include <omp.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "sorus/core/element.h"
#include "sorus/core/platform.h"
#include "sorus/core/tensor.h"
#include "sorus/cpu/gemm_zero_rows.h"
#include "sorus/cpu/onednn.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu {
namespace {

// See Note [Weights stay with their thread].
constexpr int64_t kSmallBatch = 128;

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
Product<T> depth_of(Product<T> p, int64_t first, int64_t last) {
  p.k = last - first;
  p.a.data = p.a.at(0, first);
  p.b.data = p.b.at(first, 0);
  return p;
}

template <class T>
void rectify(const Product<T>& p) {
  if constexpr (std::is_arithmetic_v<T>) {
    for (int64_t i = 0; i < p.m; ++i) {
      T* row = p.c + i * p.c_stride;
#pragma omp simd
      for (int64_t j = 0; j < p.n; ++j) row[j] = math::Relu::apply(row[j]);
    }
  }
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
          T factor = *p.a.at(i, first_k + k);
          if (p.scale != T(1)) factor = math::Mul::apply(factor, p.scale);
          const T* row = block.data() + k * width;
#pragma omp simd
          for (int64_t j = 0; j < width; ++j) {
            out[j] = math::Add::apply(out[j], math::Mul::apply(factor, row[j]));
          }
        }
      }
    }
  }
  if (p.relu) rectify(p);
}

// On a huge page, a packed block spreads evenly over the sets of the cache.
float* thread_scratch() {
  constexpr int64_t kHugePage = (int64_t{2} << 20) / sizeof(float);
  thread_local const Tensor scratch =
      Tensor::empty({std::max(kProductScratch, kHugePage)}, DType::Float32);
  return scratch.data<float>();
}

void multiply_directly(const Product<float>& p) { simd().multiply(p, thread_scratch()); }

// Computes cᵀ = bᵀ · aᵀ. For a few rows times a transposed b, which is a layer's forward pass on a
// batch, that packs the small a and streams the weights as they lie.
void multiply_swapped(const Product<float>& p) {
  const Tensor flipped = Tensor::empty({p.n, p.m}, DType::Float32);
  Product<float> swapped{p.n, p.m, p.k, p.b.transposed(), p.a.transposed(), flipped.data<float>(),
                         p.m};
  swapped.scale = p.scale;
  multiply_directly(swapped);
  simd().transpose(p.c, p.c_stride, flipped.data<float>(), p.m, p.n, p.m, p.bias);
  if (p.relu) rectify(p);
}

// Into how many parts the threads divide m, n and k.
struct Grid {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
};

// The grid on which a thread is done soonest. Beside its multiply-adds, it packs its part of b,
// reads its part of a, and adds up its part of c if k is divided. If n is, the threads meet in each
// row of c, and their processors keep fetching ahead into each other's lines.
Grid cheapest_grid(const Product<float>& p, int64_t threads) {
  constexpr double kPackCost = 12;  // of one element, in multiply-adds
  constexpr double kReadCost = 6;
  constexpr double kAddCost = 24;
  constexpr double kBorderCost = 16;
  const int64_t width = simd().width;
  Grid best;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t depth = 1; depth <= (p.relu ? 1 : std::min(threads, p.k)); ++depth) {
    for (int64_t columns = 1; columns <= threads / depth; ++columns) {
      const int64_t rows = threads / depth / columns;
      const auto m = static_cast<double>(ceil_div(p.m, rows));
      const auto n = static_cast<double>(ceil_div(ceil_div(p.n, width), columns) * width);
      const auto k = static_cast<double>(ceil_div(p.k, depth));
      const double cost =
          m * n * k + kPackCost * n * k + kReadCost * m * k * std::max(n / 256, 1.0) +
          (depth > 1 ? kAddCost * m * n : 0) + (columns > 1 ? kBorderCost * m * k : 0);
      if (cost < least) {
        least = cost;
        best = {rows, columns, depth};
      }
    }
  }
  return best;
}

bool is_forward(const Product<float>& p) { return p.b.row_stride == 1 && p.b.column_stride != 1; }

// Note [Weights stay with their thread]
// With a small batch, moving a layer's weights between cores can cost as much as multiplying by
// them, above all between cores that share no cache. So the layer's three products and the
// optimizer all give a thread the same rows of the weights, or of their gradient.
Grid grid_for(const Product<float>& p) {
  const int64_t threads =
      std::min<int64_t>(thread_count(), std::max<int64_t>(p.m, 4) * p.n * p.k / kGrainWork);
  if (threads <= 1 || omp_in_parallel()) return {};
  const int64_t enough = threads * simd().width;
  if (p.m <= kSmallBatch && is_forward(p) && p.m < p.n && p.n >= enough)
    return {.columns = threads};
  if (p.m <= kSmallBatch && !is_forward(p) && p.k >= 2 * threads * p.m && !p.relu)
    return {.depth = threads};
  if (p.k <= kSmallBatch && p.k < p.m && p.m >= enough) return {.rows = threads};
  return cheapest_grid(p, threads);
}

void add_partial_results(const Product<float>& p, const float* partial, int64_t count) {
  parallel_for(p.m, grain_for((count + 1) * p.n), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      float* row = p.c + i * p.c_stride;
      for (int64_t part = 0; part < count; ++part) {
        const float* addend = partial + (part * p.m + i) * p.n;
#pragma omp simd
        for (int64_t j = 0; j < p.n; ++j) row[j] += addend[j];
      }
    }
  });
}

bool has_runs(const Matrix<float>& x) { return x.row_stride == 1 || x.column_stride == 1; }

// Whether it pays to skip the zeros of a, which takes two in five. They are counted in a sample, of
// which a dense matrix costs only the start.
bool is_sparse(const Product<float>& p) {
  constexpr int64_t kBatch = 32;
  constexpr int64_t kSamples = 4 * kBatch;
  if (std::min(p.m, p.k) < 32 || p.n < kLeastSparseColumns) return false;
  if (!has_runs(p.a) || !has_runs(p.b)) return false;
  int64_t zeros = 0;
  for (int64_t seen = 0; seen < kSamples;) {
    for (const int64_t end = seen + kBatch; seen < end; ++seen) {
      zeros += *p.a.at(seen * 7919 % p.m, seen * 104729 / 3 % p.k) == 0;
    }
    if (zeros < seen / 8) return false;
  }
  return 5 * zeros >= 2 * kSamples;
}

void multiply_serially(const Product<float>& p) {
  static const int64_t cache_bytes = std::max<int64_t>(platform::first_cache_bytes(), 32 << 10);
  const bool has_small_batch = p.m > kMostDotRows && p.m <= kSmallBatch && p.m < p.n && p.m < p.k;
  if (is_sparse(p)) {
    simd().multiply_sparse(p, thread_scratch(), cache_bytes);
  } else if (has_small_batch && is_forward(p) && !p.accumulate) {
    multiply_swapped(p);
  } else {
    multiply_directly(p);
  }
}

void multiply_floats(const Product<float>& p) {
  const Grid grid = grid_for(p);
  // All but the first part of k go here.
  const Tensor partial =
      grid.depth > 1 ? Tensor::empty({grid.depth - 1, p.m, p.n}, DType::Float32) : Tensor();
  const int64_t width = simd().width;
  const auto column_at = [&](int64_t part) {
    return std::min(ceil_div(p.n, width) * part / grid.columns * width, p.n);
  };
  parallel_for(grid.rows * grid.columns * grid.depth, 1, [&](int64_t first, int64_t last) {
    for (int64_t cell = first; cell < last; ++cell) {
      const int64_t j = cell % grid.columns;
      const int64_t i = cell / grid.columns % grid.rows;
      const int64_t k = cell / grid.columns / grid.rows;
      Product<float> part = depth_of(p, p.k * k / grid.depth, p.k * (k + 1) / grid.depth);
      if (k > 0) {
        part.c = partial.data<float>() + (k - 1) * p.m * p.n;
        part.c_stride = p.n;
        part.bias = nullptr;
        part.accumulate = false;
      }
      part = rows_of(part, p.m * i / grid.rows, p.m * (i + 1) / grid.rows);
      part = columns_of(part, column_at(j), column_at(j + 1));
      if (part.m > 0 && part.n > 0) multiply_serially(part);
    }
  });
  if (partial.defined()) add_partial_results(p, partial.data<float>(), grid.depth - 1);
}

// With AVX2 our kernel is ahead at every size. Elsewhere, large dense products stay with oneDNN.
bool prefers_onednn(const Product<float>& p) {
  return simd().width != 8 && std::min({p.m, p.n, p.k}) > 256 && !is_sparse(p);
}

void multiply(const Product<float>& p) {
  if (prefers_onednn(p) && onednn::multiply(p)) {
    if (!p.relu) return;
    parallel_for(p.m, grain_for(p.n),
                 [&](int64_t first, int64_t last) { rectify(rows_of(p, first, last)); });
  } else if (p.n == 1 && p.m > 1 && p.c_stride == 1 && p.bias == nullptr) {
    Product<float> row = p;  // one column is one row of the transposed product
    std::swap(row.m, row.n);
    row.a = p.b.transposed();
    row.b = p.a.transposed();
    multiply_floats(row);
  } else {
    multiply_floats(p);
  }
}

}  // namespace

template <class T>
void gemm(const Product<T>& p) {
  if (p.m == 0 || p.n == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    if (p.k > 0) {
      Tensors copies;
      if (!multiply_without_zero_rows(p, multiply)) multiply(without_zero_depth(p, copies));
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

RepeatedFactor::RepeatedFactor(Matrix<float> b, int64_t k, int64_t n, int64_t rows,
                               int64_t products)
    : b_(b), k_(k), n_(n) {
  if (rows < 4 || products < 2) return;
  packed_ = Tensor::empty({k, ceil_div(n, simd().width) * simd().width}, DType::Float32);
  simd().pack_factor(packed_.data<float>(), b, k, n);
}

void RepeatedFactor::multiply(Matrix<float> a, int64_t rows, float* c, int64_t c_stride,
                              const float* bias, const Upcoming& upcoming) const {
  const Product<float> p{rows, n_, k_, a, b_, c, c_stride, bias};
  if (packed_.defined()) {
    simd().multiply_packed(p, packed_.data<float>(), upcoming);
  } else {
    multiply_serially(p);
  }
}

}  // namespace sorus::cpu
