// Writes and launches one kernel for the steps of a fused map. The text depends on the steps and on
// how each input is walked, but on no size or value.

#include "sorus/graph/fused_map.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "sorus/backend/elementwise_table.h"
#include "sorus/backend/loop_plan.h"
#include "sorus/core/text.h"
#include "sorus/cuda/kernels/fused_map.h"
#include "sorus/cuda/runtime/launch.h"
#include "sorus/ops/copy.h"

namespace sorus::cuda {
namespace {

using backend::LoopPlan;
using graph::FusedMap;

constexpr KernelSource kFusedMap{"fused_map.cuh", "fused_map"};

static_assert(FusedMap::kMostInputs <= FusedArguments::kMostInputs &&
              FusedMap::kMostSteps <= FusedArguments::kMostOutputs &&
              FusedMap::kMostAxes <= FusedArguments::kMostAxes);

struct Names {
  template <class Function, class... Types>
  static const char* run() {
    return Function::kQualifiedName;
  }
};

auto function_of(const Primitive& primitive) {
  return backend::find_elementwise<Names, const char* (*)()>(primitive);
}

std::string type_of(DType dtype) { return TemplateArgument(dtype).text(); }

class Fusion {
 public:
  Fusion(const Call& call, const Tensors& outputs)
      : map_(call.get<FusedMap>()), inputs_(call.inputs), outputs_(outputs) {
    for (const FusedMap::Step& step : map_.steps) {
      for (const auto& [is_step, number] : step.sources) {
        if (is_step || number < plans_.size()) continue;
        const Tensor order(outputs[0].shared_storage(), step.layout, step.dtype);
        plans_.emplace_back(order, inputs_.subspan(number, 1));
      }
    }
    int64_t widest = 1;
    for (const Tensor& x : inputs_) widest = std::max<int64_t>(widest, size_of(x.dtype()));
    for (const Tensor& x : outputs) widest = std::max<int64_t>(widest, size_of(x.dtype()));
    width_ = pack_width(widest);
    if (!lies_in_packs()) width_ = 1;
  }

  // The members of the struct that `fused_map` takes as its steps.
  std::string text() const {
    std::string loads;
    std::string steps;
    std::string stores;
    for (size_t i = 0; i < inputs_.size(); ++i)
      loads += cat("  const auto x", i, " = ", load(i), ";\n");
    for (size_t i = 0; i < map_.steps.size(); ++i) {
      steps += cat("    const auto v", i, " = ", expression(map_.steps[i]), ";\n");
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::string type = type_of(outputs_[i].dtype());
      loads += cat("  Pack<", type, ", ", width_, "> y", i, ";\n");
      steps += cat("    y", i, "[i] = v", map_.outputs[i].step, ";\n");
      stores += cat("  store(static_cast<", type, "*>(a.outputs[", i, "]) + pack * ", width_, ", y",
                    i, ");\n");
    }
    return cat("SORUS_INLINE static void run(const FusedArguments& a, int64_t pack) {\n", loads,
               "  SORUS_UNROLL\n  for (int i = 0; i < ", width_, "; ++i) {\n", steps, "  }\n",
               stores, "}\n");
  }

  FusedArguments arguments() const {
    FusedArguments arguments{.packs = outputs_[0].numel() / width_};
    for (size_t i = 0; i < outputs_.size(); ++i) arguments.outputs[i] = outputs_[i].data();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      FusedArguments::Input& input = arguments.inputs[i];
      if (inputs_[i].device().is_cpu()) {
        std::memcpy(&input.constant, inputs_[i].data(), size_of(inputs_[i].dtype()));
        continue;
      }
      input.data = inputs_[i].data();
      const auto& axes = plans_[i].axes;
      for (size_t k = 0; k < axes.size(); ++k) {
        const LoopPlan::Axis& axis = axes[axes.size() - 1 - k];
        const int64_t step = k == 0 ? width_ : 1;
        input.axes[k] = {Divider::by(axis.size / step), axis.strides[1] * step};
      }
    }
    return arguments;
  }

 private:
  // Otherwise an input has one value for the whole pack.
  bool runs_along(size_t input) const {
    return !inputs_[input].device().is_cpu() && plans_[input].axes.back().strides[1] != 0;
  }

  bool lies_in_packs() const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& axes = plans_[i].axes;
      const auto keeps_alignment = [&](const auto& axis) { return axis.strides[1] % width_ == 0; };
      if (axes.back().size % width_ != 0) return false;
      if (runs_along(i) && (axes.back().strides[1] != 1 ||
                            !is_aligned(inputs_[i].data(), width_ * size_of(inputs_[i].dtype())) ||
                            !std::all_of(axes.begin(), axes.end() - 1, keeps_alignment))) {
        return false;
      }
    }
    return true;
  }

  std::string load(size_t input) const {
    const std::string type = type_of(inputs_[input].dtype());
    if (inputs_[input].device().is_cpu())
      return cat("constant_of<", type, ">(a.inputs[", input, "])");
    const std::string address =
        cat("address_of<", type, ", ", plans_[input].axes.size(), ">(a.inputs[", input, "], pack)");
    return runs_along(input) ? cat("load<", width_, ">(", address, ")") : cat("*", address);
  }

  std::string value_of(const FusedMap::Source& source) const {
    if (source.is_step) return cat("v", source.number);
    return cat("x", source.number, runs_along(source.number) ? "[i]" : "");
  }

  std::string expression(const FusedMap::Step& step) const {
    const auto converted = [](DType dtype, const std::string& value) {
      return cat("convert<", type_of(dtype), ">(", value, ")");
    };
    const FusedMap::Source& last = step.sources.back();
    if (step.primitive == &prim::cast) return converted(step.dtype, value_of(last));
    const DType given = last.is_step ? map_.steps[last.number].dtype : inputs_[last.number].dtype();
    std::string operands;
    for (const FusedMap::Source& source : step.sources) {
      const bool is_condition = operands.empty() && step.primitive == &prim::where;
      const DType dtype = is_condition ? DType::Bool : backend::computing_dtype(given);
      operands += cat(operands.empty() ? "" : ", ", converted(dtype, value_of(source)));
    }
    return converted(step.dtype, cat(function_of(*step.primitive)(), "::apply(", operands, ")"));
  }

  const FusedMap& map_;
  TensorSpan inputs_;
  const Tensors& outputs_;
  std::vector<LoopPlan> plans_;  // by input
  int width_ = 1;
};

struct Generated {
  std::string name;
  std::string definition;
};

// Kernels are looked up by the address of their name, so each is kept for good.
const Generated& intern(const std::string& members) {
  static auto& known = *new std::map<std::string, Generated>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Generated& found = known[members];
  if (found.name.empty()) {
    found.name = cat("Steps", std::hash<std::string>()(members));
    found.definition = cat("struct ", found.name, " {\n", members, "};\n");
  }
  return found;
}

Tensors fused_map(const Call& call) {
  Tensors outputs = call.get<FusedMap>().allocate(call);
  const Fusion fusion(call, outputs);
  const auto& [name, definition] = intern(fusion.text());
  const FusedArguments arguments = fusion.arguments();
  launch({kFusedMap.header, kFusedMap.function, definition.c_str()}, {name.c_str()},
         {blocks_for(arguments.packs)}, arguments);
  return outputs;
}

bool can_fuse(const Primitive& primitive) {
  return &primitive == &prim::cast || function_of(primitive) != nullptr;
}

const graph::Fuser kFuser(DeviceType::Gpu, {fused_map, nullptr, is_single_value}, can_fuse);

}  // namespace
}  // namespace sorus::cuda
