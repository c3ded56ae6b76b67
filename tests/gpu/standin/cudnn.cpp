// cuDNN's functions: handles, and the backend's graphs of one convolution.
#include <cstdio>

#include "descriptors.h"

namespace standin {
namespace {

thread_local char last_dnn_error[128];

#define ENTER_DNN()                                                                   \
  Call call(__func__);                                                                \
  if (int failure = call.injected_failure()) {                                        \
    snprintf(last_dnn_error, sizeof last_dnn_error, "%s was made to fail", __func__); \
    return static_cast<cudnnStatus_t>(failure);                                       \
  }

// Where cudnnBackendGetAttribute puts its answer. Asking for no value gives their number.
struct Answer {
  cudnnBackendAttributeType_t type;
  int64_t requested;
  int64_t* count;
  void* values;

  int64_t begin(cudnnBackendAttributeType_t expected, int64_t available) const {
    REQUIRE(type == expected, "the attribute has the type %d, not %d.", expected, type);
    REQUIRE(requested == 0 ? count != nullptr : requested > 0 && values,
            "there is no room for the answer.");
    if (count) *count = requested == 0 ? available : std::min(requested, available);
    return std::min(requested, available);
  }

  template <class T>
  void give(cudnnBackendAttributeType_t expected, const std::vector<T>& results) const {
    std::copy_n(results.begin(), begin(expected, std::ssize(results)), static_cast<T*>(values));
  }

  // The caller has created the descriptors, and they are filled in.
  void give_engines(const Descriptor& source, cudnnBackendDescriptorType_t kind,
                    const std::vector<const Engine*>& engines) const {
    for (int64_t i = 0, n = begin(CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(engines)); i < n; ++i) {
      Descriptor& target = descriptors[static_cast<void**>(values)[i]];
      REQUIRE(target.kind == kind, "the answer needs descriptors of kind %d, not %d.", kind,
              target.kind);
      target = {kind, true, {}, source.convolution, source.context, engines[i]};
    }
  }
};

void get_attribute(const void* handle, cudnnBackendAttributeName_t name, const Answer& answer) {
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
      const Descriptor& it = finalized_descriptor(handle, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      bool fallback =
          it.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
      return answer.give_engines(it, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                 it.convolution.engines(it.context, fallback));
    }
    case CUDNN_ATTR_ENGINECFG_ENGINE: {
      const Descriptor& it = finalized_descriptor(handle, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
      return answer.give_engines(it, CUDNN_BACKEND_ENGINE_DESCRIPTOR, {it.engine});
    }
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      return answer.give(
          CUDNN_TYPE_NUMERICAL_NOTE,
          finalized_descriptor(handle, CUDNN_BACKEND_ENGINE_DESCRIPTOR).engine->notes);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      finalized_descriptor(handle, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
      return answer.give<cudnnBackendBehaviorNote_t>(CUDNN_TYPE_BEHAVIOR_NOTE, {});
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: {
      const Descriptor& it = finalized_descriptor(handle, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      return answer.give(CUDNN_TYPE_INT64,
                         Sizes{static_cast<int64_t>(it.convolution.workspace_size(*it.engine))});
    }
    default:
      violation("the stand-in knows no attribute %d to get.", name);
  }
}

// Returns the plan's convolution, over the variant pack's memory.
Convolution bind(const Descriptor& plan, const Descriptor& pack, Workspace workspace) {
  Convolution convolution = plan.convolution;
  auto ids = pack.values<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  auto pointers = pack.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  for (auto& [array, id, alignment] : convolution.tensors) {
    auto found = std::ranges::find(ids, id);
    REQUIRE(found != ids.end(), "the variant pack lacks %s, whose id is %ld.", array.name, id);
    array.data = pointers[found - ids.begin()];
    array.check(plan.context, alignment);
    workspace.check(plan.context, 16, {&array});
  }
  const Array& result = convolution.tensors[convolution.result].array;
  for (const TensorDescription& tensor : convolution.tensors) {
    if (&tensor.array != &result) result.check_apart_from(tensor.array);
  }
  return convolution;
}

}  // namespace

extern "C" {

size_t cudnnGetVersion() { return version("CUDNN").library_number(); }

size_t cudnnGetCudartVersion() { return version("TOOLKIT").cuda_number(); }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (status) {
#define ROW(status) \
  case status:      \
    return #status
    ROW(CUDNN_STATUS_SUCCESS);
    ROW(CUDNN_STATUS_NOT_INITIALIZED);
    ROW(CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH);
    ROW(CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED);
    ROW(CUDNN_STATUS_BAD_PARAM);
    ROW(CUDNN_STATUS_NOT_SUPPORTED);
    ROW(CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
    ROW(CUDNN_STATUS_INTERNAL_ERROR);
    ROW(CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
    ROW(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
    ROW(CUDNN_STATUS_EXECUTION_FAILED);
    ROW(CUDNN_STATUS_EXECUTION_FAILED_CUDART);
#undef ROW
    default:
      return "CUDNN_UNKNOWN_STATUS";
  }
}

void cudnnGetLastErrorString(char* message, size_t size) {
  snprintf(message, size, "%s", last_dnn_error);
  last_dnn_error[0] = '\0';
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  ENTER_DNN();
  if (driver_refusal() || !driver_runs_libraries()) return CUDNN_STATUS_NOT_INITIALIZED;
  out(handle) = dnn_handles.add({current_context()});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  ENTER_DNN();
  dnn_handles.destroy(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  ENTER_DNN();
  call.stream = stream;
  REQUIRE(dnn_handles[handle].context == context_of(resolve_stream(stream)),
          "the stream is of another card than the handle.");
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t* descriptor) {
  ENTER_DNN();
  out(descriptor) = descriptors.add({kind});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  ENTER_DNN();
  descriptors.destroy(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  ENTER_DNN();
  descriptors[descriptor].set(name, type, count, values);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  ENTER_DNN();
  return descriptors[descriptor].finalize();
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t requested,
                                       int64_t* count, void* values) {
  ENTER_DNN();
  get_attribute(descriptor, name, {type, requested, count, values});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_handle,
                                  cudnnBackendDescriptor_t pack_handle) {
  ENTER_DNN();
  if (driver_refusal()) return CUDNN_STATUS_NOT_INITIALIZED;
  const Descriptor& plan =
      finalized_descriptor(plan_handle, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  const Descriptor& pack = finalized_descriptor(pack_handle, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  REQUIRE(dnn_handles[handle].context == plan.context && plan.context == current_context(),
          "the handle, the plan and the current context are not of one card.");
  const Engine* engine = plan.engine;
  bool has_workspace = pack.attributes.contains(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  Workspace workspace{
      has_workspace ? pack.value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE) : nullptr,
      plan.convolution.workspace_size(*engine)};
  Convolution convolution = bind(plan, pack, workspace);
  Rounding inputs = convolution.input_rounding(*engine, plan.context);
  call.stream = handle->stream;
  call.kernel = engine->name;
  enqueue(resolve_stream(handle->stream), __func__, [=] {
    workspace.overwrite();
    convolution.compute(*engine, inputs);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // extern "C"
}  // namespace standin
