#pragma once

#include <cstdint>

namespace sorus::cuda {

// A batch of matrices, each made of dense lines: its rows, or its columns if it is transposed.
struct Matrices {
  const void* data;
  int64_t line_stride;  // in elements, and at least a line's length
  int64_t batch_stride;
  bool is_transposed;
};

// result = a b + bias, where a is m by k and b is k by n. The result is dense and row-major.
struct Product {
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrices a;
  Matrices b;
  const void* bias;  // n dense elements, or null
  void* result;
};

// A block of `product` computes a square of the result with this side.
inline constexpr int kProductTile = 64;

}  // namespace sorus::cuda
