#pragma once

// The float32 inner loops, which are compiled once per instruction set and chosen at load. They
// are serial and know nothing of tensors.
//
// Note [One copy per instruction set]
// The linker keeps one copy of each inline function, whatever flags it was compiled with, and an
// AVX-512 copy would crash an older processor. So the sources in simd/ define names only in their
// own namespace, and use from elsewhere only what is sure to be inlined. A test checks the objects.

#include <cstdint>

#include "sorus/backend/cell_step.h"
#include "sorus/backend/sweep.h"
#include "sorus/backend/update_rule.h"
#include "sorus/core/philox.h"
#include "sorus/cpu/block_loop.h"

namespace sorus::cpu {

template <class T>
struct Matrix {
  const T* data;
  int64_t row_stride;
  int64_t column_stride;

  SORUS_INLINE const T* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  SORUS_INLINE Matrix from(int64_t row, int64_t column) const {
    return {at(row, column), row_stride, column_stride};
  }
  SORUS_INLINE Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// c (m, n) = scale · a (m, k) · b (k, n) + bias (n), or with `accumulate`, c += scale · a · b.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<T> a, b;
  T* c;
  int64_t c_stride;
  const T* bias = nullptr;
  bool accumulate = false;
  T scale = 1;
  bool relu = false;  // applied last; not for complex numbers
};

// Memory that will be needed after a product, and can be on its way meanwhile.
struct Upcoming {
  static constexpr int kMost = 12;

  // Each part is `columns` floats in each of the product's m rows.
  Matrix<float> parts[kMost];
  int count = 0;
  int64_t columns = 0;
};

// A rectangle within a matrix.
struct Patch {
  int64_t first_row, last_row;
  int64_t first_column, last_column;

  SORUS_INLINE int64_t rows() const { return last_row - first_row; }
  SORUS_INLINE int64_t columns() const { return last_column - first_column; }
};

// One parameter's part of an optimizer's step. State that is not kept is null.
struct ParameterUpdate {
  float* parameter;
  const float* gradient;
  float* state[3];
  backend::UpdateRule<float> rule;
};

struct SimdKernels {
  const char* name;
  int64_t width;  // floats in a vector

  // By the `kName` of a function in element_math.h; null if it has no vector form.
  BlockLoop (*find_loop)(const char* function);
  ReduceLoop<float> (*find_reduction)(const char* function);

  // `scratch` holds kProductScratch floats. m, n and k are positive.
  void (*multiply)(const Product<float>& product, float* scratch);
  // Skips the zeros of a. Each factor has a stride of 1, and n is at least kLeastSparseColumns.
  void (*multiply_sparse)(const Product<float>& product, float* scratch, int64_t cache_bytes);
  // For a b (k, n) that serves many products. `packed` holds k rows of whole vectors.
  void (*pack_factor)(float* packed, Matrix<float> b, int64_t k, int64_t n);
  // Reads `packed` in place of the product's b.
  void (*multiply_packed)(const Product<float>& product, const float* packed,
                          const Upcoming& upcoming);
  // out (columns, rows) = inᵀ + bias (rows), which may be null. Without it, any 32 bits pass.
  void (*transpose)(float* out, int64_t out_stride, const float* in, int64_t in_stride,
                    int64_t rows, int64_t columns, const float* bias);

  // The patch is of samples by units.
  void (*step_forward)(math::CellKind cell, const backend::ForwardStep& step, Patch patch);
  void (*step_backward)(math::CellKind cell, const backend::BackwardStep& step, Patch patch);

  void (*softmax)(float* out, const float* in, int64_t rows, int64_t columns);
  void (*log_softmax)(float* out, const float* in, int64_t rows, int64_t columns);
  // A negative label gives zeros.
  void (*cross_entropy)(float* losses, const float* logits, const int64_t* labels, int64_t rows,
                        int64_t columns);
  void (*cross_entropy_grad)(float* out, const float* gradients, const float* logits,
                             const int64_t* labels, int64_t rows, int64_t columns);

  void (*sgd)(const ParameterUpdate& update, int64_t first, int64_t last);
  void (*adam)(const ParameterUpdate& update, int64_t first, int64_t last);

  void (*philox)(uint32_t* words, Philox generator, uint64_t first_block, int64_t blocks);
};

inline constexpr int64_t kProductScratch = int64_t{128} << 10;
inline constexpr int64_t kLeastSparseColumns = 192;
// Up to this many rows times a transposed matrix are computed as dot products.
inline constexpr int64_t kMostDotRows = 12;

const SimdKernels& simd();

}  // namespace sorus::cpu
