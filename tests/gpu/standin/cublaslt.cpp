// cuBLASLt's functions. Its algorithms differ in the workspace that they overwrite and the
// precision of their partial sums, and they rely on every alignment that the preference promised.
#include "products.h"

struct cublasLtContext {
  CUcontext context;
};

namespace standin {
namespace {

struct Preference {
  uint64_t workspace_limit = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};  // of A, B, C and D
};

struct Algorithm {
  size_t signature;
  size_t workspace_size;
  cublasLtReductionScheme_t reduction;
  uint32_t alignments[4], bias_alignment;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

Handles<cublasLtContext> blas_handles("cuBLASLt handle");
Handles<MatmulDescription> matmul_descriptions("matmul descriptor");
Handles<MatrixLayout> layouts("matrix layout");
Handles<Preference> preferences("preference");

CUcontext context_of_handle(cublasLtHandle_t handle) {
  REQUIRE(blas_handles[handle].context == current_context(),
          "the handle is of card %d, but card %d is current.", handle->context->ordinal,
          current_context()->ordinal);
  return handle->context;
}

// Returns a function that stores an attribute's value in a member of the same size.
auto setter(int attribute, const void* value, size_t size) {
  return [=](auto& member) {
    REQUIRE(value && size == sizeof member, "the attribute %d takes %zu bytes, not %zu.", attribute,
            sizeof member, size);
    memcpy(&member, value, size);
    return CUBLAS_STATUS_SUCCESS;
  };
}

[[noreturn]] void unknown_attribute(int attribute) {
  violation("the stand-in does not know the attribute %d of this descriptor.", attribute);
}

// The least accurate comes first.
std::vector<Algorithm> algorithms_for(const Product& product, const Preference& preference) {
  std::vector<Algorithm> offered;
  for (auto reduction : {CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, CUBLASLT_REDUCTION_SCHEME_INPLACE,
                         CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, CUBLASLT_REDUCTION_SCHEME_NONE}) {
    bool splits = reduction != CUBLASLT_REDUCTION_SCHEME_NONE;
    size_t workspace = splits ? 2 * product.d.count() * size_of(product.description.scale) : 0;
    if (workspace > preference.workspace_limit || (reduction & ~preference.reduction_schemes))
      continue;
    Algorithm& algorithm =
        offered.emplace_back(Algorithm{product.signature(), workspace, reduction, {}, 0});
    std::ranges::copy(preference.alignments, algorithm.alignments);
    algorithm.bias_alignment = std::min<size_t>(16, alignment_of(product.bias.data));
  }
  return offered;
}

Rounding input_rounding(cublasComputeType_t compute, CUcontext context) {
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F) return Rounding::half;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) return Rounding::bfloat16;
  return compute == CUBLAS_COMPUTE_32F_FAST_TF32 && has_tf32(context) ? Rounding::tf32
                                                                      : Rounding::none;
}

std::complex<double> read_scale(const void* value, cudaDataType type) {
  REQUIRE(value && residence_of(value) != Residence::device, "alpha or beta is not on the host.");
  return with_type(type, [&]<class T>(T) {
    using Wide = std::conditional_t<sizeof(T) == 2, float, T>;
    return std::complex<double>(Wide(*static_cast<const T*>(value)));
  });
}

void check_operands(const Product& product, const Algorithm& algorithm, bool reads_c,
                    Workspace workspace, CUcontext context) {
  REQUIRE(algorithm.signature == product.signature(),
          "the algorithm was found for another product.");
  REQUIRE(workspace.size >= algorithm.workspace_size,
          "the workspace has %zu bytes, and the algorithm needs %zu.", workspace.size,
          algorithm.workspace_size);
  product.a.check(context, algorithm.alignments[0]);
  product.b.check(context, algorithm.alignments[1]);
  if (reads_c || product.c.data) product.c.check(context, algorithm.alignments[2]);
  product.d.check(context, algorithm.alignments[3]);
  if (product.has_bias()) product.bias.check(context, algorithm.bias_alignment);
  product.d.check_apart_from(product.a);
  product.d.check_apart_from(product.b);
  bool in_place = product.c.data == product.d.data && product.c.strides == product.d.strides;
  if (!in_place) product.d.check_apart_from(product.c);
  workspace.check(context, 256, {&product.a, &product.b, &product.c, &product.d});
}

std::pair<const char*, const char*> describe_status(cublasStatus_t status) {
  switch (status) {
#define ROW(status, text) \
  case status:            \
    return {#status, text}
    ROW(CUBLAS_STATUS_SUCCESS, "success");
    ROW(CUBLAS_STATUS_NOT_INITIALIZED, "the library was not initialized");
    ROW(CUBLAS_STATUS_ALLOC_FAILED, "the resource allocation failed");
    ROW(CUBLAS_STATUS_INVALID_VALUE,
        "an unsupported value or parameter was passed to the function");
    ROW(CUBLAS_STATUS_ARCH_MISMATCH,
        "the function requires an architectural feature absent from the device");
    ROW(CUBLAS_STATUS_EXECUTION_FAILED, "the function failed to launch on the GPU");
    ROW(CUBLAS_STATUS_INTERNAL_ERROR, "an internal operation failed");
    ROW(CUBLAS_STATUS_NOT_SUPPORTED, "the requested functionality is not supported");
#undef ROW
    default:
      return {"unrecognized status", "unrecognized status"};
  }
}

}  // namespace

extern "C" {

size_t cublasLtGetVersion() { return version("CUBLASLT").library_number(); }

size_t cublasLtGetCudartVersion() { return version("TOOLKIT").cuda_number(); }

const char* cublasLtGetStatusName(cublasStatus_t status) { return describe_status(status).first; }

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return describe_status(status).second;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  ENTER(cublasStatus_t);
  if (driver_refusal() || !driver_runs_libraries()) return CUBLAS_STATUS_NOT_INITIALIZED;
  out(handle) = blas_handles.add({current_context()});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* description,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  ENTER(cublasStatus_t);
  out(description) =
      reinterpret_cast<cublasLtMatmulDesc_t>(matmul_descriptions.add({compute, scale}));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  ENTER(cublasStatus_t);
  out(layout) =
      reinterpret_cast<cublasLtMatrixLayout_t>(layouts.add({type, rows, columns, leading}));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  ENTER(cublasStatus_t);
  out(preference) = reinterpret_cast<cublasLtMatmulPreference_t>(preferences.add({}));
  return CUBLAS_STATUS_SUCCESS;
}

#define DEFINE_DESTROY(function, Handle, handles) \
  cublasStatus_t function(Handle handle) {        \
    ENTER(cublasStatus_t);                        \
    handles.destroy(handle);                      \
    return CUBLAS_STATUS_SUCCESS;                 \
  }
DEFINE_DESTROY(cublasLtDestroy, cublasLtHandle_t, blas_handles)
DEFINE_DESTROY(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t, matmul_descriptions)
DEFINE_DESTROY(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t, layouts)
DEFINE_DESTROY(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t, preferences)
#undef DEFINE_DESTROY

// clang-format off
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
    cublasLtMatmulDescAttributes_t attribute, const void* value, size_t size) {
  ENTER(cublasStatus_t);
  MatmulDescription& description = matmul_descriptions[handle];
  auto set = setter(attribute, value, size);
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(description.transform_a);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(description.transform_b);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(description.epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(description.bias);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: return set(description.bias_batch_stride);
    default: unknown_attribute(attribute);
  }
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
    cublasLtMatrixLayoutAttribute_t attribute, const void* value, size_t size) {
  ENTER(cublasStatus_t);
  MatrixLayout& layout = layouts[handle];
  auto set = setter(attribute, value, size);
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_ORDER: return set(layout.order);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return set(layout.batch_count);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return set(layout.batch_stride);
    default: unknown_attribute(attribute);
  }
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
    cublasLtMatmulPreferenceAttributes_t attribute, const void* value, size_t size) {
  ENTER(cublasStatus_t);
  Preference& preference = preferences[handle];
  auto set = setter(attribute, value, size);
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(preference.workspace_limit);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(preference.reduction_schemes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return set(preference.alignments[0]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return set(preference.alignments[1]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return set(preference.alignments[2]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return set(preference.alignments[3]);
    default: unknown_attribute(attribute);
  }
}
// clang-format on

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* returned) {
  ENTER(cublasStatus_t);
  REQUIRE(requested > 0 && results, "no algorithm is requested.");
  Product product(matmul_descriptions[description], layouts[a], layouts[b], layouts[c], layouts[d]);
  out(returned) = 0;
  if (!product.is_supported(context_of_handle(handle))) return CUBLAS_STATUS_NOT_SUPPORTED;
  for (const Algorithm& algorithm : algorithms_for(product, preferences[preference])) {
    if (*returned == requested) break;
    cublasLtMatmulHeuristicResult_t& result = results[(*returned)++];
    result = {{}, algorithm.workspace_size, CUBLAS_STATUS_SUCCESS, 1, {}};
    memcpy(&result.algo, &algorithm, sizeof algorithm);
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                              const void* alpha_pointer, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta_pointer,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspace_size, cudaStream_t stream_handle) {
  ENTER(cublasStatus_t);
  if (driver_refusal()) return CUBLAS_STATUS_NOT_INITIALIZED;
  call.stream = stream_handle;
  CUcontext context = context_of_handle(handle);
  CUstream stream = resolve_stream(stream_handle);
  REQUIRE(context_of(stream) == context, "the stream is of another card than the handle.");
  Product product(matmul_descriptions[description], layouts[a_layout], layouts[b_layout],
                  layouts[c_layout], layouts[d_layout]);
  if (!product.is_supported(context)) return CUBLAS_STATUS_NOT_SUPPORTED;
  product.a.data = const_cast<void*>(a);
  product.b.data = const_cast<void*>(b);
  product.c.data = const_cast<void*>(c);
  product.d.data = d;
  Algorithm algorithm = algorithms_for(product, Preference()).front();
  if (chosen) memcpy(&algorithm, chosen, sizeof algorithm);
  std::complex<double> alpha = read_scale(alpha_pointer, product.description.scale);
  std::complex<double> beta = read_scale(beta_pointer, product.description.scale);
  check_operands(product, algorithm, beta != 0.0, {workspace, workspace_size}, context);
  Rounding inputs = input_rounding(product.description.compute, context);
  bool narrow_sums = product.description.scale == CUDA_R_16F ||
                     (algorithm.reduction &
                      (CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE | CUBLASLT_REDUCTION_SCHEME_INPLACE));
  Rounding partial = narrow_sums ? rounding_of(product.d.type) : Rounding::none;
  call.kernel = std::string(product.has_bias() ? "bias " : "") +
                (inputs == Rounding::tf32 ? "tf32 " : "") + "product";
  enqueue(stream, __func__, [=] {
    Workspace{workspace, algorithm.workspace_size}.overwrite();
    product.compute(alpha, beta, inputs, partial);
  });
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"
}  // namespace standin
