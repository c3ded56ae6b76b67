// Stands in front of the real cuBLASLt and cuDNN, and answers the few calls that need a card.
//
// cuDNN can plan for a card that is only described to it, so its own heuristics and support checks
// run. Each execution prints the numerical notes of its engine. cuBLASLt checks only descriptors.
#include <cublasLt.h>
#include <cudnn.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

namespace {

void* card = nullptr;

void require(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char reason[1000];
  cudnnGetLastErrorString(reason, sizeof reason);
  std::fprintf(stderr, "%s: %s\n", cudnnGetErrorString(status), reason);
  std::abort();
}

void* part_of(void* whole, cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t kind) {
  void* part = nullptr;
  int64_t count = 0;
  require(cudnnBackendCreateDescriptor(kind, &part));
  require(cudnnBackendGetAttribute(whole, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &part));
  return part;
}

}  // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const char* json = std::getenv("DEVICELESS_CARD");
  require(cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card));
  require(cudnnBackendSetAttribute(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                   std::strlen(json) + 1, json));
  *handle = static_cast<cudnnHandle_t>(card);
  return cudnnBackendFinalize(card);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnBackendSetAttribute(void* descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  const auto set = REAL(cudnnBackendSetAttribute);
  const auto set_card = [&](cudnnBackendAttributeName_t attribute) {
    return set(descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &card);
  };
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE) {
    return set_card(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  }
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) require(set_card(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP));
  return set(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, void* plan, void*) {
  void* configuration =
      part_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  void* engine =
      part_of(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  int64_t count = 0;
  require(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                   CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT,
                                   &count, notes));
  std::printf("engine");
  for (int64_t i = 0; i < count; ++i) {
    if (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) std::printf("+tensor_core");
    if (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) std::printf("+nondeterministic");
    if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) std::printf("+down_converting");
  }
  std::printf(" ");
  std::fflush(stdout);
  return CUDNN_STATUS_SUCCESS;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = reinterpret_cast<cublasLtHandle_t>(&card);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t* result, int* count) {
  *result = {};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void*, const void*,
                              cublasLtMatrixLayout_t, const void*, cublasLtMatrixLayout_t,
                              const void*, const void*, cublasLtMatrixLayout_t, void*,
                              cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t*, void*, size_t,
                              cudaStream_t) {
  std::printf("product ");
  std::fflush(stdout);
  return CUBLAS_STATUS_SUCCESS;
}
