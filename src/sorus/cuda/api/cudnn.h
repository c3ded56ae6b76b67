#pragma once

// From cudnn.h: see Note [Our own declarations].

#include "sorus/cuda/api/driver.h"

struct cudnnContext;

namespace sorus::cuda::api {

using DnnHandle = cudnnContext*;
using DnnDescriptor = void*;

// clang-format off
#define SORUS_CUDNN_CONSTANTS(X)                                                                   \
  X(kDnnSuccess, CUDNN_STATUS_SUCCESS, 0)                                                          \
  X(kDnnNotSupported, CUDNN_STATUS_NOT_SUPPORTED, 3000)                                            \
  X(kDnnDeviceAllocationFailed, CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004)        \
  X(kDnnFloat32, CUDNN_DATA_FLOAT, 0)                                                              \
  X(kDnnFloat64, CUDNN_DATA_DOUBLE, 1)                                                             \
  X(kDnnFloat16, CUDNN_DATA_HALF, 2)                                                               \
  X(kDnnBFloat16, CUDNN_DATA_BFLOAT16, 9)                                                          \
  X(kDnnCrossCorrelation, CUDNN_CROSS_CORRELATION, 1)                                              \
  X(kDnnByFallbackList, CUDNN_HEUR_MODE_FALLBACK, 2)                                               \
  X(kDnnByHeuristics, CUDNN_HEUR_MODE_A, 3)                                                        \
  X(kNoteTensorCore, CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                                          \
  X(kNoteDownConverts, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                                \
  X(kNoteReducesNarrowly, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, 2)                     \
  X(kNoteNondeterministic, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4)                               \
  X(kTypeHandle, CUDNN_TYPE_HANDLE, 0)                                                             \
  X(kTypeDataType, CUDNN_TYPE_DATA_TYPE, 1)                                                        \
  X(kTypeInt64, CUDNN_TYPE_INT64, 3)                                                               \
  X(kTypeFloat, CUDNN_TYPE_FLOAT, 4)                                                               \
  X(kTypeDouble, CUDNN_TYPE_DOUBLE, 5)                                                             \
  X(kTypePointer, CUDNN_TYPE_VOID_PTR, 6)                                                          \
  X(kTypeConvolutionMode, CUDNN_TYPE_CONVOLUTION_MODE, 7)                                          \
  X(kTypeHeuristicsMode, CUDNN_TYPE_HEUR_MODE, 8)                                                  \
  X(kTypeNumericalNote, CUDNN_TYPE_NUMERICAL_NOTE, 11)                                             \
  X(kTypeDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                                            \
  X(kTensorDescriptor, CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                                        \
  X(kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                                       \
  X(kTensorDataType, CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                                             \
  X(kTensorDimensions, CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                                          \
  X(kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES, 903)                                                \
  X(kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                                                   \
  X(kConvolutionDescriptor, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                               \
  X(kConvolutionComputeType, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                                \
  X(kConvolutionMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                                       \
  X(kConvolutionDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                                  \
  X(kConvolutionStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                               \
  X(kConvolutionPadsAfter, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                              \
  X(kConvolutionPadsBefore, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                              \
  X(kConvolutionRank, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                                    \
  X(kForwardDescriptor, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                \
  X(kForwardAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                            \
  X(kForwardBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                              \
  X(kForwardConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)                  \
  X(kForwardW, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                                    \
  X(kForwardX, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                                    \
  X(kForwardY, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                                    \
  X(kInputGradDescriptor, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)        \
  X(kInputGradAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706)                         \
  X(kInputGradBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)                           \
  X(kInputGradConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708)               \
  X(kInputGradW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)                                 \
  X(kInputGradX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710)                                \
  X(kInputGradY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)                                \
  X(kWeightGradDescriptor, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11)     \
  X(kWeightGradAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712)                      \
  X(kWeightGradBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)                        \
  X(kWeightGradConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714)            \
  X(kWeightGradW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715)                             \
  X(kWeightGradX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)                              \
  X(kWeightGradY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)                             \
  X(kGraphDescriptor, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                                 \
  X(kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                                           \
  X(kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                                          \
  X(kHeuristicsDescriptor, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                 \
  X(kHeuristicsMode, CUDNN_ATTR_ENGINEHEUR_MODE, 200)                                              \
  X(kHeuristicsGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                                  \
  X(kHeuristicsResults, CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                                        \
  X(kConfigurationDescriptor, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                               \
  X(kConfigurationEngine, CUDNN_ATTR_ENGINECFG_ENGINE, 300)                                        \
  X(kEngineDescriptor, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                                         \
  X(kEngineNumericalNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                                 \
  X(kPlanDescriptor, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                   \
  X(kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                                            \
  X(kPlanConfiguration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                              \
  X(kPlanWorkspace, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                                 \
  X(kPackDescriptor, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                                    \
  X(kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                            \
  X(kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                                    \
  X(kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)

#define SORUS_CUDNN_FUNCTIONS(X)                                                                   \
  X(size_t, cudnnGetVersion, ())                                                                   \
  X(size_t, cudnnGetCudartVersion, ())                                                             \
  X(const char*, cudnnGetErrorString, (int))                                                       \
  X(void, cudnnGetLastErrorString, (char*, size_t))                                                \
  X(int, cudnnCreate, (DnnHandle*))                                                                \
  X(int, cudnnSetStream, (DnnHandle, Stream))                                                      \
  X(int, cudnnBackendCreateDescriptor, (int, DnnDescriptor*))                                      \
  X(int, cudnnBackendDestroyDescriptor, (DnnDescriptor))                                           \
  X(int, cudnnBackendSetAttribute, (DnnDescriptor, int, int, int64_t, const void*))                \
  X(int, cudnnBackendGetAttribute, (DnnDescriptor, int, int, int64_t, int64_t*, void*))            \
  X(int, cudnnBackendFinalize, (DnnDescriptor))                                                    \
  X(int, cudnnBackendExecute, (DnnHandle, DnnDescriptor, DnnDescriptor))
// clang-format on

SORUS_CUDNN_CONSTANTS(SORUS_API_CONSTANT)
SORUS_API_TABLE(Cudnn, SORUS_CUDNN_FUNCTIONS);

}  // namespace sorus::cuda::api
