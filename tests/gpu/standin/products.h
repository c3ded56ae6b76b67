// A matrix product, as cuBLASLt's descriptors state it.
#pragma once

#include <cublasLt.h>

#include "numerics.h"

namespace standin {

// The members have the types that the attributes are documented to have.
struct MatmulDescription {
  cublasComputeType_t compute;
  cudaDataType scale;
  cublasOperation_t transform_a = CUBLAS_OP_N, transform_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
  int64_t bias_batch_stride = 0;
};

struct MatrixLayout {
  cudaDataType type;
  uint64_t rows, columns;
  int64_t leading_dimension;
  cublasLtOrder_t order = CUBLASLT_ORDER_COL;
  int32_t batch_count = 1;
  int64_t batch_stride = 0;
};

// D = alpha A B + beta C + bias. Each array has three axes: batch, row and column, transposed as
// the description asks.
struct Product {
  Product(const MatmulDescription& description, const MatrixLayout& a, const MatrixLayout& b,
          const MatrixLayout& c, const MatrixLayout& d);

  bool is_supported(CUcontext context) const;
  bool has_bias() const { return (description.epilogue & CUBLASLT_EPILOGUE_BIAS) != 0; }
  // Equal for products that one algorithm can be trusted with.
  size_t signature() const;
  void compute(std::complex<double> alpha, std::complex<double> beta, Rounding inputs,
               Rounding partial) const;

  MatmulDescription description;
  bool row_major_result;
  Array a, b, c, d, bias;
};

}  // namespace standin
