#include "sorus/cuda/dnn.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "sorus/backend/image.h"
#include "sorus/core/host.h"
#include "sorus/cuda/dnn_descriptor.h"
#include "sorus/cuda/plans.h"
#include "sorus/cuda/runtime/failure.h"
#include "sorus/cuda/runtime/settings.h"

namespace sorus::cuda::dnn {
namespace {

constexpr std::array<int64_t, 3> kTensorIds{'x', 'w', 'y'};

// An operation's kind and the names of its attributes, by the role of its result.
struct OperationNames {
  int kind, alpha, beta, convolution;
  std::array<int, 3> tensors;
};

// clang-format off
constexpr std::array<OperationNames, 3> kOperations{{
    {api::kInputGradDescriptor, api::kInputGradAlpha, api::kInputGradBeta,
     api::kInputGradConvolution, {api::kInputGradX, api::kInputGradW, api::kInputGradY}},
    {api::kWeightGradDescriptor, api::kWeightGradAlpha, api::kWeightGradBeta,
     api::kWeightGradConvolution, {api::kWeightGradX, api::kWeightGradW, api::kWeightGradY}},
    {api::kForwardDescriptor, api::kForwardAlpha, api::kForwardBeta,
     api::kForwardConvolution, {api::kForwardX, api::kForwardW, api::kForwardY}},
}};
// clang-format on

int type_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? api::kDnnFloat16 : api::kDnnBFloat16;
  return dtype == DType::Float32 ? api::kDnnFloat32 : api::kDnnFloat64;
}

// cuDNN is documented for two and three spatial axes, so a line becomes an image of height 1.
struct Problem {
  Problem(Role role, const ByRole& tensors, const Window& window)
      : gpu(&Gpu::current()),
        rank(window.rank() == 3 ? 3 : 2),
        result(role),
        dtype(tensors[kInput].dtype()),
        forbids_tf32(dtype == DType::Float32 && !settings.conv_allows_tf32) {
    const size_t added = rank - window.rank();
    for (size_t i = 0; i < shapes.size(); ++i) {
      const Dims& shape = tensors[i].shape();
      shapes[i] = {shape[0], shape[1], 1, 1, 1};
      std::copy(shape.begin() + 2, shape.end(), shapes[i].begin() + 2 + added);
    }
    std::ranges::copy(window.stride, stride.begin() + added);
    std::ranges::copy(window.dilation, dilation.begin() + added);
    std::ranges::copy(window.pad_before, pad_before.begin() + added);
    std::ranges::copy(window.pad_after, pad_after.begin() + added);
  }

  Gpu* gpu;
  uint32_t rank;
  Role result;
  DType dtype;
  bool forbids_tf32;
  uint8_t padding = 0;
  std::array<std::array<int64_t, 5>, 3> shapes{};
  std::array<int64_t, 3> stride{1, 1, 1}, dilation{1, 1, 1}, pad_before{}, pad_after{};
};

// A handle belongs to one GPU, and serves one thread at a time.
struct Session {
  std::mutex mutex;
  api::DnnHandle handle = nullptr;
  api::Stream stream = nullptr;
};

// The strides come from the shape, because cuDNN tells the layout by those of size-1 axes too.
Descriptor tensor_of(const Problem& problem, Role role) {
  const Dims shape(problem.shapes[role].begin(), problem.shapes[role].begin() + 2 + problem.rank);
  Descriptor tensor(api::kTensorDescriptor);
  tensor.set(api::kTensorDataType, api::kTypeDataType, type_of(problem.dtype))
      .set(api::kTensorDimensions, shape)
      .set(api::kTensorStrides, dense_strides(shape, backend::channels_last_order(shape.size())))
      .set(api::kTensorId, kTensorIds[role])
      .set(api::kTensorAlignment, kAlignment);
  return tensor;
}

Descriptor convolution_of(const Problem& problem) {
  const int compute = type_of(backend::accumulating_dtype(problem.dtype));
  Descriptor convolution(api::kConvolutionDescriptor);
  convolution.set(api::kConvolutionComputeType, api::kTypeDataType, compute)
      .set(api::kConvolutionMode, api::kTypeConvolutionMode, api::kDnnCrossCorrelation)
      .set(api::kConvolutionRank, problem.rank)
      .set(api::kConvolutionStrides, {problem.stride.data(), problem.rank})
      .set(api::kConvolutionDilations, {problem.dilation.data(), problem.rank})
      .set(api::kConvolutionPadsBefore, {problem.pad_before.data(), problem.rank})
      .set(api::kConvolutionPadsAfter, {problem.pad_after.data(), problem.rank});
  return convolution;
}

// The graph of one convolution, last, after the descriptors that it refers to. Empty if cuDNN does
// not support one of them.
std::vector<Descriptor> graph_of(const Problem& problem, api::DnnHandle handle) {
  std::vector<Descriptor> parts;
  const auto add = [&](Descriptor part) {
    return is_supported(parts.emplace_back(std::move(part)).finalize());
  };
  const OperationNames& names = kOperations[problem.result];
  Descriptor operation(names.kind);
  for (const Role role : {kInput, kWeight, kOutput}) {
    if (!add(tensor_of(problem, role))) return {};
    operation.set(names.tensors[role], parts.back());
  }
  if (!add(convolution_of(problem))) return {};
  operation.set(names.convolution, parts.back());
  if (problem.dtype == DType::Float64) {
    operation.set(names.alpha, api::kTypeDouble, 1.0).set(names.beta, api::kTypeDouble, 0.0);
  } else {
    operation.set(names.alpha, api::kTypeFloat, 1.0F).set(names.beta, api::kTypeFloat, 0.0F);
  }
  if (!add(std::move(operation))) return {};
  Descriptor graph(api::kGraphDescriptor);
  graph.set(api::kGraphHandle, api::kTypeHandle, handle).set(api::kGraphOperations, parts.back());
  if (!add(std::move(graph))) return {};
  return parts;
}

// An engine with its settings, and what cuDNN says about its arithmetic.
struct Candidate {
  explicit Candidate(Descriptor found) : configuration(std::move(found)) {
    for (const Descriptor& engine :
         configuration.get_descriptors(api::kConfigurationEngine, api::kEngineDescriptor, 1)) {
      notes.resize(engine.get<int>(api::kEngineNumericalNotes, api::kTypeNumericalNote, notes));
    }
  }

  bool has(int note) const { return std::ranges::count(notes, note) > 0; }

  Descriptor configuration;
  std::vector<int> notes = std::vector<int>(32);
};

// What cuDNN suggests, best first, less what would cost repeatability or precision.
std::vector<Candidate> candidates_for(const Problem& problem, const Descriptor& graph, int mode) {
  Descriptor heuristics(api::kHeuristicsDescriptor);
  heuristics.set(api::kHeuristicsGraph, graph)
      .set(api::kHeuristicsMode, api::kTypeHeuristicsMode, mode);
  if (!is_supported(heuristics.finalize())) return {};
  const int64_t most =
      heuristics.get<api::DnnDescriptor>(api::kHeuristicsResults, api::kTypeDescriptor, {});
  std::vector<Candidate> candidates;
  for (Descriptor& found :
       heuristics.get_descriptors(api::kHeuristicsResults, api::kConfigurationDescriptor, most)) {
    candidates.emplace_back(std::move(found));
  }

  const auto drop = [&](int note) {
    std::erase_if(candidates, [&](const Candidate& it) { return it.has(note); });
  };
  drop(api::kNoteNondeterministic);
  drop(api::kNoteDownConverts);  // to 16 bits, which is not what allowing TF32 means
  if (problem.forbids_tf32) drop(api::kNoteTensorCore);
  // For some huge 16-bit gradients, every fast engine rounds its partial sums.
  if (std::ranges::any_of(candidates, [](const Candidate& it) {
        return it.has(api::kNoteTensorCore) && !it.has(api::kNoteReducesNarrowly);
      })) {
    drop(api::kNoteReducesNarrowly);
  }
  return candidates;
}

class Plan {
 public:
  // With the best engine that builds, after the first `passed` candidates.
  Plan(const Problem& problem, size_t passed) : session_(for_current_gpu<Session>()) {
    const HostUnlocked unlocked;
    const std::scoped_lock lock(session_.mutex);
    if (session_.handle == nullptr) {
      api::DnnHandle created = nullptr;
      require(cudnn().cudnnCreate(&created));
      session_.handle = created;
    }
    if (const auto graph = graph_of(problem, session_.handle); !graph.empty()) {
      choose(problem, graph.back(), passed);
    }
    take_reasons();  // those for passing engines over do not explain a later failure
  }

  bool has_engine() const { return static_cast<bool>(plan_); }
  // The candidates up to and including this one.
  size_t considered() const { return considered_; }

  // False if there is no room for the workspace, or the engine declines after all.
  bool run(const ByRole& tensors, Gpu& gpu) const {
    std::optional<Storage> workspace;
    try {
      if (workspace_bytes_ > 0) workspace.emplace(workspace_bytes_, gpu.device());
    } catch (const std::bad_alloc&) {
      return false;
    }
    bool has_run = true;
    queue(gpu, [&](api::Stream stream) {
      has_run = execute(tensors, workspace ? workspace->data() : nullptr, stream);
    });
    return has_run;
  }

 private:
  bool execute(const ByRole& tensors, void* workspace, api::Stream stream) const {
    const std::array<void*, 3> pointers{tensors[0].data(), tensors[1].data(), tensors[2].data()};
    Descriptor pack(api::kPackDescriptor);
    pack.set(api::kPackIds, kTensorIds)
        .set_all<void*>(api::kPackPointers, api::kTypePointer, pointers)
        .set(api::kPackWorkspace, api::kTypePointer, workspace);
    require(pack.finalize());

    const std::scoped_lock lock(session_.mutex);
    if (session_.stream != stream) {
      require(cudnn().cudnnSetStream(session_.handle, stream));
      session_.stream = stream;
    }
    return is_supported(
        cudnn().cudnnBackendExecute(session_.handle, plan_.handle(), pack.handle()));
  }

  void choose(const Problem& problem, const Descriptor& graph, size_t passed) {
    for (const int mode : {api::kDnnByHeuristics, api::kDnnByFallbackList}) {
      for (Candidate& candidate : candidates_for(problem, graph, mode)) {
        if (++considered_ <= passed) continue;
        Descriptor plan(api::kPlanDescriptor);
        plan.set(api::kPlanHandle, api::kTypeHandle, session_.handle)
            .set(api::kPlanConfiguration, candidate.configuration);
        // An engine that compiles its kernel can fail in many ways. Only a full card concerns all.
        const int status = plan.finalize();
        if (status == api::kDnnDeviceAllocationFailed) require(status);
        if (status != api::kDnnSuccess) continue;
        plan.get<int64_t>(api::kPlanWorkspace, api::kTypeInt64, {&workspace_bytes_, 1});
        configuration_ = std::move(candidate.configuration);
        plan_ = std::move(plan);
        return;
      }
    }
  }

  Session& session_;
  Descriptor configuration_;
  Descriptor plan_;
  int64_t workspace_bytes_ = 0;
  size_t considered_ = 0;
};

}  // namespace

bool convolve(Role result, const ByRole& tensors, const Window& window) {
  const api::Cudnn& library = cudnn();  // loading may need the host, so it comes before any lock
  const Problem problem(result, tensors, window);
  auto& plans = PlanCache<Problem, Plan>::shared();
  try {
    std::shared_ptr<Plan> plan = plans.find(problem);
    if (!plan) plan = plans.keep(problem, std::make_shared<Plan>(problem, 0));
    while (plan->has_engine() && !plan->run(tensors, *problem.gpu)) {
      plan = plans.keep(problem, std::make_shared<Plan>(problem, plan->considered()));
    }
    return plan->has_engine();
  } catch (const Failure& failure) {
    std::string status = library.cudnnGetErrorString(failure.status);
    if (!failure.reason.empty()) status += cat(" (", failure.reason, ")");
    throw library_failure(LibraryKind::Cudnn, "compute a convolution", status,
                          failure.status == api::kDnnDeviceAllocationFailed);
  }
}

}  // namespace sorus::cuda::dnn
