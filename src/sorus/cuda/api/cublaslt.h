#pragma once

// From cublasLt.h: see Note [Our own declarations].

#include "sorus/cuda/api/driver.h"

struct cublasLtContext;

namespace sorus::cuda::api {

using LtHandle = cublasLtContext*;

// NVIDIA's structs have no tags, so these have names of their own: X(our type, NVIDIA's type).
struct LtOperation;
struct LtLayout;
struct LtPreference;

struct LtAlgorithm {
  uint64_t data[8];
};

struct LtHeuristicResult {
  LtAlgorithm algo;
  size_t workspaceSize;  // NOLINT(readability-identifier-naming)
  int state;
  float wavesCount;  // NOLINT(readability-identifier-naming)
  int reserved[4];
};

// clang-format off
#define SORUS_CUBLASLT_TYPES(X)                      \
  X(LtOperation, cublasLtMatmulDescOpaque_t)         \
  X(LtLayout, cublasLtMatrixLayoutOpaque_t)          \
  X(LtPreference, cublasLtMatmulPreferenceOpaque_t)  \
  X(LtAlgorithm, cublasLtMatmulAlgo_t)               \
  X(LtHeuristicResult, cublasLtMatmulHeuristicResult_t)

// The comments give the type of an attribute's value.
#define SORUS_CUBLASLT_CONSTANTS(X)                                                         \
  X(kLtSuccess, CUBLAS_STATUS_SUCCESS, 0)                                                   \
  X(kLtAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED, 3)                                     \
  X(kLtInvalidValue, CUBLAS_STATUS_INVALID_VALUE, 7)                                        \
  X(kLtNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                                       \
  X(kLtFloat32, CUDA_R_32F, 0)                                                              \
  X(kLtFloat64, CUDA_R_64F, 1)                                                              \
  X(kLtFloat16, CUDA_R_16F, 2)                                                              \
  X(kLtComplex64, CUDA_C_32F, 4)                                                            \
  X(kLtComplex128, CUDA_C_64F, 5)                                                           \
  X(kLtBFloat16, CUDA_R_16BF, 14)                                                           \
  X(kLtCompute32, CUBLAS_COMPUTE_32F, 68)                                                   \
  X(kLtCompute64, CUBLAS_COMPUTE_64F, 70)                                                   \
  X(kLtComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                       \
  X(kLtAsStored, CUBLAS_OP_N, 0)                                                            \
  X(kLtTransposed, CUBLAS_OP_T, 1)                                                          \
  X(kLtTransformOfA, CUBLASLT_MATMUL_DESC_TRANSA, 3)                  /* int32_t */         \
  X(kLtTransformOfB, CUBLASLT_MATMUL_DESC_TRANSB, 4)                  /* int32_t */         \
  X(kLtEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                    /* uint32_t */        \
  X(kLtBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)             /* const void* */     \
  X(kLtEpilogueBias, CUBLASLT_EPILOGUE_BIAS, 4)                                             \
  X(kLtBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)             /* int32_t */         \
  X(kLtBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)   /* int64_t */         \
  X(kLtMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)    /* uint64_t */        \
  X(kLtReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)  /* uint32_t */     \
  X(kLtAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)   /* uint32_t */        \
  X(kLtAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)   /* uint32_t */        \
  X(kLtAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)   /* uint32_t */        \
  X(kLtAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)   /* uint32_t */        \
  X(kLtReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

#define SORUS_CUBLASLT_FUNCTIONS(X)                                                           \
  X(size_t, cublasLtGetVersion, ())                                                           \
  X(size_t, cublasLtGetCudartVersion, ())                                                     \
  X(const char*, cublasLtGetStatusName, (int))                                                \
  X(const char*, cublasLtGetStatusString, (int))                                              \
  X(int, cublasLtCreate, (LtHandle*))                                                         \
  X(int, cublasLtMatmulDescCreate, (LtOperation**, int, int))                                 \
  X(int, cublasLtMatmulDescSetAttribute, (LtOperation*, int, const void*, size_t))            \
  X(int, cublasLtMatmulDescDestroy, (LtOperation*))                                           \
  X(int, cublasLtMatrixLayoutCreate, (LtLayout**, int, uint64_t, uint64_t, int64_t))          \
  X(int, cublasLtMatrixLayoutSetAttribute, (LtLayout*, int, const void*, size_t))             \
  X(int, cublasLtMatrixLayoutDestroy, (LtLayout*))                                            \
  X(int, cublasLtMatmulPreferenceCreate, (LtPreference**))                                    \
  X(int, cublasLtMatmulPreferenceSetAttribute, (LtPreference*, int, const void*, size_t))     \
  X(int, cublasLtMatmulPreferenceDestroy, (LtPreference*))                                    \
  X(int, cublasLtMatmulAlgoGetHeuristic, (LtHandle, LtOperation*, LtLayout*, LtLayout*,       \
                                          LtLayout*, LtLayout*, LtPreference*, int,           \
                                          LtHeuristicResult*, int*))                          \
  X(int, cublasLtMatmul, (LtHandle, LtOperation*, const void*, const void*, LtLayout*,        \
                          const void*, LtLayout*, const void*, const void*, LtLayout*, void*, \
                          LtLayout*, const LtAlgorithm*, void*, size_t, Stream))
// clang-format on

SORUS_CUBLASLT_CONSTANTS(SORUS_API_CONSTANT)
SORUS_API_TABLE(CublasLt, SORUS_CUBLASLT_FUNCTIONS);

}  // namespace sorus::cuda::api
