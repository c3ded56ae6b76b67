#pragma once

// The serial float32 product, for the other sources in this folder. m, n and k are positive.

#include "sorus/cpu/image_simd.h"
#include "sorus/cpu/simd.h"
#include "sorus/cpu/simd/vec.h"

namespace sorus::cpu::SORUS_ISA {

SORUS_INLINE int64_t parts_of(int64_t size, int64_t part) { return (size + part - 1) / part; }

// The size of each of the fewest equal parts that are at most `most`.
SORUS_INLINE int64_t even_part(int64_t size, int64_t most) {
  return size <= most ? size : parts_of(size, parts_of(size, most));
}

SORUS_INLINE Vec rectified(Vec x) { return select(x.lanes <= 0.F, 0.F, x); }

// `scratch` holds kProductScratch floats.
void multiply(const Product<float>& p, float* scratch);

// See SimdKernels.
void multiply_sparse(const Product<float>& p, float* scratch, int64_t cache_bytes);
void transpose(float* out, int64_t out_stride, const float* in, int64_t in_stride, int64_t rows,
               int64_t columns, const float* bias);
void pack_factor(float* packed, Matrix<float> b, int64_t k, int64_t n);
void multiply_packed(const Product<float>& p, const float* packed, const Upcoming& upcoming);

// For a product with so few rows or columns that packing would cost more than the arithmetic.
// Returns false if it is not one, or lies in an order that has no such loop.
bool multiply_thin(const Product<float>& p);

}  // namespace sorus::cpu::SORUS_ISA
