#include "sorus/cuda/blas.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "sorus/core/tensor.h"
#include "sorus/cuda/api/cublaslt.h"
#include "sorus/cuda/load/library.h"
#include "sorus/cuda/plans.h"
#include "sorus/cuda/runtime/failure.h"
#include "sorus/cuda/runtime/launch.h"
#include "sorus/cuda/runtime/settings.h"

// cuBLASLt's matrices are column-major, and only then does it add a bias. A row-major matrix is its
// own transpose in that order, so the library is asked for bᵀ aᵀ: its A is our b, and its B our a.

namespace sorus::cuda::blas {
namespace {

// The library takes no promise about the bias, and some of its kernels assume this much.
constexpr int64_t kBiasAlignment = 16;

const api::CublasLt& lt() { return functions<api::CublasLt>(); }

void require(int status) {
  if (status == api::kLtSuccess) [[likely]]
    return;
  throw library_failure(
      LibraryKind::CublasLt, "multiply matrices",
      cat(lt().cublasLtGetStatusName(status), " (", lt().cublasLtGetStatusString(status), ")"),
      status == api::kLtAllocationFailed);
}

int type_of(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return api::kLtFloat16;
    case DType::BFloat16:
      return api::kLtBFloat16;
    case DType::Float32:
      return api::kLtFloat32;
    case DType::Float64:
      return api::kLtFloat64;
    case DType::Complex64:
      return api::kLtComplex64;
    default:
      return api::kLtComplex128;
  }
}

// What NVIDIA recommends.
uint64_t most_workspace() { return (Gpu::current().card().capability >= 90 ? 32 : 4) << 20; }

// In bytes, of every matrix in a batch, up to the 256 that the library assumes by default.
uint32_t alignment_of(const void* data, int64_t batch_bytes) {
  const uint64_t bits = api::address_of(data) | batch_bytes | 256;
  return bits & -bits;
}

struct Problem {
  struct Operand {
    int64_t rows;  // as stored, column-major
    int64_t columns;
    int64_t line_stride;
    int64_t batch_stride;
    uint32_t alignment;
    int32_t transform;
  };

  Problem(DType element, const Product& product)
      : gpu(&Gpu::current()),
        batches(static_cast<int32_t>(product.batches)),
        dtype(element),
        has_bias(product.bias != nullptr),
        allows_tf32(element == DType::Float32 && settings.matmul_allows_tf32),
        a(operand(product.b, product.n, product.k)),
        b(operand(product.a, product.k, product.m)),
        d(operand({product.result, product.n, product.m * product.n, false}, product.n,
                  product.m)) {}

  Operand operand(const Matrices& matrices, int64_t rows, int64_t columns) const {
    if (matrices.is_transposed) std::swap(rows, columns);
    const int64_t batch_stride = batches > 1 ? matrices.batch_stride : 0;
    return {rows,
            columns,
            matrices.line_stride,
            batch_stride,
            alignment_of(matrices.data, batch_stride * size_of(dtype)),
            matrices.is_transposed ? api::kLtTransposed : api::kLtAsStored};
  }

  Gpu* gpu;
  int32_t batches;
  DType dtype;
  bool has_bias;
  bool allows_tf32;
  uint8_t padding = 0;
  Operand a, b, d;
};

struct Destroy {
  void operator()(api::LtOperation* it) const { lt().cublasLtMatmulDescDestroy(it); }
  void operator()(api::LtLayout* it) const { lt().cublasLtMatrixLayoutDestroy(it); }
  void operator()(api::LtPreference* it) const { lt().cublasLtMatmulPreferenceDestroy(it); }
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

template <class T, class... Parameters, class... Arguments>
Owned<T> create(int (*function)(T**, Parameters...), Arguments... arguments) {
  T* created = nullptr;
  require(function(&created, arguments...));
  return Owned<T>(created);
}

// The library checks a value's size, so each use names the type that NVIDIA documents.
template <class Value, class T>
void set(int (*function)(T*, int, const void*, size_t), const Owned<T>& descriptor, int attribute,
         std::type_identity_t<Value> value) {
  require(function(descriptor.get(), attribute, static_cast<const void*>(&value), sizeof value));
}

// Threads and streams can share a handle.
api::LtHandle current_handle() {
  auto& shared = for_current_gpu<std::atomic<api::LtHandle>>();
  if (shared == nullptr) {
    api::LtHandle created = nullptr;
    require(lt().cublasLtCreate(&created));
    shared = created;
  }
  return shared;
}

Owned<api::LtOperation> operation_of(const Problem& problem, const void* bias) {
  const int compute = real_dtype(problem.dtype) == DType::Float64 ? api::kLtCompute64
                      : problem.allows_tf32                       ? api::kLtComputeTf32
                                                                  : api::kLtCompute32;
  const int scale = is_half(problem.dtype) ? api::kLtFloat32 : type_of(problem.dtype);
  auto operation = create(lt().cublasLtMatmulDescCreate, compute, scale);
  const auto setter = lt().cublasLtMatmulDescSetAttribute;
  set<int32_t>(setter, operation, api::kLtTransformOfA, problem.a.transform);
  set<int32_t>(setter, operation, api::kLtTransformOfB, problem.b.transform);
  if (problem.has_bias) {
    set<uint32_t>(setter, operation, api::kLtEpilogue, api::kLtEpilogueBias);
    set<const void*>(setter, operation, api::kLtBiasPointer, bias);
  }
  return operation;
}

Owned<api::LtLayout> layout_of(const Problem& problem, const Problem::Operand& operand) {
  auto layout = create(lt().cublasLtMatrixLayoutCreate, type_of(problem.dtype), operand.rows,
                       operand.columns, operand.line_stride);
  const auto setter = lt().cublasLtMatrixLayoutSetAttribute;
  set<int32_t>(setter, layout, api::kLtBatchCount, problem.batches);
  set<int64_t>(setter, layout, api::kLtBatchStride, operand.batch_stride);
  return layout;
}

Owned<api::LtPreference> preference_of(const Problem& problem) {
  auto preference = create(lt().cublasLtMatmulPreferenceCreate);
  const auto setter = lt().cublasLtMatmulPreferenceSetAttribute;
  set<uint64_t>(setter, preference, api::kLtMostWorkspace, most_workspace());
  set<uint32_t>(setter, preference, api::kLtAlignmentOfA, problem.a.alignment);
  set<uint32_t>(setter, preference, api::kLtAlignmentOfB, problem.b.alignment);
  set<uint32_t>(setter, preference, api::kLtAlignmentOfC, problem.d.alignment);
  set<uint32_t>(setter, preference, api::kLtAlignmentOfD, problem.d.alignment);
  // The other ways to split a sum round its parts to the result's type.
  if (is_half(problem.dtype)) {
    set<uint32_t>(setter, preference, api::kLtReductionSchemes, api::kLtReduceInComputeType);
  }
  return preference;
}

class Plan {
 public:
  Plan(const Problem& problem, const void* bias)
      : handle_(current_handle()),
        operation_(operation_of(problem, bias)),
        a_(layout_of(problem, problem.a)),
        b_(layout_of(problem, problem.b)),
        d_(layout_of(problem, problem.d)),
        is_double_(real_dtype(problem.dtype) == DType::Float64) {
    int found = 0;
    const int status = lt().cublasLtMatmulAlgoGetHeuristic(
        handle_, operation_.get(), a_.get(), b_.get(), d_.get(), d_.get(),
        preference_of(problem).get(), 1, &choice_, &found);
    if (status == api::kLtNotSupported || status == api::kLtInvalidValue) return;
    require(status);
    is_usable_ = found > 0 && choice_.state == api::kLtSuccess;
  }

  bool run(const Product& product, Gpu& gpu) {
    if (!is_usable_) return false;
    Tensor workspace;
    if (const auto bytes = static_cast<int64_t>(choice_.workspaceSize); bytes > 0) {
      workspace = Tensor::empty({bytes}, DType::UInt8, gpu.device());
    }
    int status = api::kLtSuccess;
    queue(gpu, [&](api::Stream stream) {
      status = call(product, workspace.defined() ? workspace.data() : nullptr, stream);
    });
    // The library may still decline what its heuristic offered.
    if (status == api::kLtNotSupported) return is_usable_ = false;
    require(status);
    return true;
  }

 private:
  int call(const Product& product, void* workspace, api::Stream stream) {
    // Read as a real or as a complex number.
    alignas(16) static constexpr std::array<float, 2> kSingleOne{1, 0};
    alignas(16) static constexpr std::array<double, 2> kDoubleOne{1, 0};
    alignas(16) static constexpr std::array<double, 2> kZero{};
    const void* one = is_double_ ? static_cast<const void*>(&kDoubleOne) : &kSingleOne;

    const api::CublasLt& library = lt();
    const std::scoped_lock lock(operation_mutex_);
    if (product.bias != nullptr) {
      const int status = library.cublasLtMatmulDescSetAttribute(
          operation_.get(), api::kLtBiasPointer, static_cast<const void*>(&product.bias),
          sizeof product.bias);
      if (status != api::kLtSuccess) return status;
    }
    return library.cublasLtMatmul(handle_, operation_.get(), one, product.b.data, a_.get(),
                                  product.a.data, b_.get(), &kZero, product.result, d_.get(),
                                  product.result, d_.get(), &choice_.algo, workspace,
                                  choice_.workspaceSize, stream);
  }

  api::LtHandle handle_;
  Owned<api::LtOperation> operation_;
  std::mutex operation_mutex_;  // it holds the address of the bias
  Owned<api::LtLayout> a_, b_, d_;
  api::LtHeuristicResult choice_{};
  bool is_double_;
  std::atomic<bool> is_usable_ = false;
};

}  // namespace

bool multiply(DType dtype, const Product& product) {
  if (!is_inexact(dtype) || product.k == 0) return false;
  if (std::max({product.m, product.n, product.k}) > kLargestSize) return false;
  if (product.bias != nullptr && (is_complex(dtype) || !is_aligned(product.bias, kBiasAlignment))) {
    return false;
  }
  const Problem problem(dtype, product);
  auto& plans = PlanCache<Problem, Plan>::shared();
  std::shared_ptr<Plan> plan = plans.find(problem);
  if (!plan) plan = plans.keep(problem, std::make_shared<Plan>(problem, product.bias));
  return plan->run(product, *problem.gpu);
}

}  // namespace sorus::cuda::blas
