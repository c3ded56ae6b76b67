#include "descriptors.h"

namespace standin {
namespace {

using DescriptorKind = cudnnBackendDescriptorType_t;

struct AttributeRule {
  const char* text;
  Descriptor::Name name;
  DescriptorKind owner;
  cudnnBackendAttributeType_t type;
  int max_count;
  DescriptorKind child;
};

// The attributes that can be set. Each is required, but for a variant pack's workspace.
#define VALUE(owner, name, type, count)                                                            \
  {                                                                                                \
    "CUDNN_ATTR_" #name, CUDNN_ATTR_##name, CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_TYPE_##type, \
        count, {}                                                                                  \
  }
#define CHILD(owner, name, child)      \
  {"CUDNN_ATTR_" #name,                \
   CUDNN_ATTR_##name,                  \
   CUDNN_BACKEND_##owner##_DESCRIPTOR, \
   CUDNN_TYPE_BACKEND_DESCRIPTOR,      \
   1,                                  \
   CUDNN_BACKEND_##child##_DESCRIPTOR}
#define OPERATION(owner, prefix, x, w, y)                                                \
  VALUE(owner, prefix##_ALPHA, FLOAT, 1), VALUE(owner, prefix##_BETA, FLOAT, 1),         \
      CHILD(owner, prefix##_CONV_DESC, CONVOLUTION), CHILD(owner, prefix##_##x, TENSOR), \
      CHILD(owner, prefix##_##w, TENSOR), CHILD(owner, prefix##_##y, TENSOR)
constexpr AttributeRule kAttributeRules[] = {
    VALUE(TENSOR, TENSOR_UNIQUE_ID, INT64, 1),
    VALUE(TENSOR, TENSOR_DATA_TYPE, DATA_TYPE, 1),
    VALUE(TENSOR, TENSOR_BYTE_ALIGNMENT, INT64, 1),
    VALUE(TENSOR, TENSOR_DIMENSIONS, INT64, CUDNN_DIM_MAX),
    VALUE(TENSOR, TENSOR_STRIDES, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1),
    VALUE(CONVOLUTION, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1),
    VALUE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, INT64, 1),
    VALUE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_DILATIONS, INT64, CUDNN_DIM_MAX),
    OPERATION(OPERATION_CONVOLUTION_FORWARD, OPERATION_CONVOLUTION_FORWARD, X, W, Y),
    OPERATION(OPERATION_CONVOLUTION_BACKWARD_DATA, OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY),
    OPERATION(OPERATION_CONVOLUTION_BACKWARD_FILTER, OPERATION_CONVOLUTION_BWD_FILTER, X, DW, DY),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, HANDLE, 1),
    CHILD(OPERATIONGRAPH, OPERATIONGRAPH_OPS, OPERATION_CONVOLUTION_FORWARD),  // or a gradient
    VALUE(ENGINEHEUR, ENGINEHEUR_MODE, HEUR_MODE, 1),
    CHILD(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, OPERATIONGRAPH),
    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, HANDLE, 1),
    CHILD(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, ENGINECFG),
    VALUE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, INT64, 3),
    VALUE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, VOID_PTR, 3),
    VALUE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, VOID_PTR, 1),
};
#undef OPERATION
#undef CHILD
#undef VALUE

size_t element_size(cudnnBackendAttributeType_t type) {
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_HANDLE ||
                 type == CUDNN_TYPE_VOID_PTR
             ? 8
             : 4;
}

bool is_operation(DescriptorKind kind) {
  return kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR ||
         kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR ||
         kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;
}

cudaDataType data_type(const Descriptor& descriptor, Descriptor::Name name) {
  // clang-format off
  switch (auto type = descriptor.value<cudnnDataType_t>(name)) {
    case CUDNN_DATA_HALF: return CUDA_R_16F;
    case CUDNN_DATA_BFLOAT16: return CUDA_R_16BF;
    case CUDNN_DATA_FLOAT: return CUDA_R_32F;
    case CUDNN_DATA_DOUBLE: return CUDA_R_64F;
    default: violation("the stand-in does not know the data type %d.", type);
  }
  // clang-format on
}

TensorDescription tensor_of(const Descriptor& tensor, const char* name) {
  Array array{name, data_type(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE),
              tensor.values<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
              tensor.values<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)};
  REQUIRE(array.sizes.size() == array.strides.size(), "a tensor has %zu sizes and %zu strides.",
          array.sizes.size(), array.strides.size());
  REQUIRE(std::ranges::min(array.sizes) > 0 && std::ranges::min(array.strides) > 0,
          "a tensor has a size or a stride that is not positive.");
  auto alignment = tensor.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  REQUIRE(alignment > 0 && alignment % size_of(array.type) == 0,
          "the alignment %ld is no multiple of the size of an element.", alignment);
  return {array, tensor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID), alignment};
}

Window window_of(const Descriptor& convolution) {
  auto per_axis = [&](Descriptor::Name name, int64_t least) {
    Sizes sizes = convolution.values<int64_t>(name);
    REQUIRE(std::ssize(sizes) == convolution.value<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) &&
                std::ranges::min(sizes) >= least && std::ranges::max(sizes) <= INT32_MAX,
            "the attribute %d needs a 32-bit value of %ld or more for each spatial axis.", name,
            least);
    return sizes;
  };
  return {data_type(convolution, CUDNN_ATTR_CONVOLUTION_COMP_TYPE),
          convolution.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) ==
              CUDNN_CONVOLUTION,
          per_axis(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0),
          per_axis(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0),
          per_axis(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1),
          per_axis(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1)};
}

Convolution convolution_of(const Descriptor& operation) {
  // The rows of an operation are alpha, beta, the window, x, w and y.
  const AttributeRule* rules =
      std::ranges::find(kAttributeRules, operation.kind, &AttributeRule::owner);
  auto scale = [&](Descriptor::Name name) -> double {
    if (operation.attributes.at(name).type == CUDNN_TYPE_DOUBLE)
      return operation.value<double>(name);
    return operation.value<float>(name);
  };
  Convolution convolution{
      operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR ? Convolution::y
      : operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR
          ? Convolution::x
          : Convolution::w,
      {tensor_of(operation.child(rules[3].name), "x"),
       tensor_of(operation.child(rules[4].name), "w"),
       tensor_of(operation.child(rules[5].name), "y")},
      window_of(operation.child(rules[2].name)),
      scale(rules[0].name),
      scale(rules[1].name)};
  convolution.check_shapes();
  return convolution;
}

}  // namespace

Handles<cudnnContext> dnn_handles("cuDNN handle");
Handles<Descriptor> descriptors("backend descriptor");

const Descriptor& finalized_descriptor(const void* handle, DescriptorKind kind) {
  const Descriptor& found = descriptors[handle];
  REQUIRE(found.kind == kind || (is_operation(found.kind) && is_operation(kind)),
          "a descriptor of kind %d is given where one of kind %d belongs.", found.kind, kind);
  REQUIRE(found.finalized, "a descriptor of kind %d is used before it is finalized.", kind);
  return found;
}

void Descriptor::set(Name name, cudnnBackendAttributeType_t type, int64_t count,
                     const void* values) {
  const AttributeRule* rule = std::ranges::find(kAttributeRules, name, &AttributeRule::name);
  REQUIRE(rule != std::end(kAttributeRules) && rule->owner == kind,
          "the stand-in knows no attribute %d to set on a descriptor of kind %d.", name, kind);
  REQUIRE(!finalized, "%s is set after the descriptor was finalized.", rule->text);
  REQUIRE(type == rule->type || (rule->type == CUDNN_TYPE_FLOAT && type == CUDNN_TYPE_DOUBLE),
          "%s has the type %d, not %d.", rule->text, rule->type, type);
  REQUIRE(values && count >= 1 && count <= rule->max_count, "%s is given %ld values at %p.",
          rule->text, count, values);
  Attribute& attribute = attributes[name] = {type};
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    attribute.descriptor = std::make_shared<Descriptor>(
        finalized_descriptor(*static_cast<void* const*>(values), rule->child));
  } else {
    attribute.bytes.assign(static_cast<const char*>(values), count * element_size(type));
  }
}

cudnnStatus_t Descriptor::finalize() {
  REQUIRE(!finalized, "a descriptor of kind %d is finalized twice.", kind);
  for (const AttributeRule& rule : kAttributeRules) {
    if (rule.owner != kind || rule.name == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) continue;
    REQUIRE(attributes.contains(rule.name), "%s is required, but not set.", rule.text);
    if (rule.type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      convolution = child(rule.name).convolution;
      context = child(rule.name).context;
      engine = child(rule.name).engine;
    }
  }
  if (is_operation(kind)) {
    convolution = convolution_of(*this);
  } else if (kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
    tensor_of(*this, "");
  } else if (kind == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR) {
    window_of(*this);
  } else if (kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    context = dnn_handles[value<void*>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)].context;
  } else if (kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    REQUIRE(dnn_handles[value<void*>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)].context == context &&
                context == current_context(),
            "the plan's handle, its graph and the current context are not of one card.");
    if (!convolution.has_plan(*engine)) return CUDNN_STATUS_NOT_SUPPORTED;
  } else if (kind == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR) {
    REQUIRE(values<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
            "the numbers of ids and of pointers differ.");
  } else {
    REQUIRE(kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
            "the stand-in cannot finalize a descriptor of kind %d.", kind);
  }
  finalized = true;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace standin
