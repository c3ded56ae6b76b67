#include "sorus/graph/fused_map.h"

#include <array>

namespace sorus::graph {
namespace {

constinit std::array<bool (*)(const Primitive&), kDeviceTypeCount> acceptors{};

void fused_map_rule(Call& call) {
  const auto& map = call.get<FusedMap>();
  for (const FusedMap::Output& output : map.outputs) {
    call.outputs.push_back({map.steps[output.step].layout.shape, map.steps[output.step].dtype});
  }
}

}  // namespace

constinit const Primitive kFusedMap{.name = "fused element-wise", .shape_rule = fused_map_rule};

Tensors FusedMap::allocate(const Call& call) const {
  Tensors tensors;
  for (const auto& [number, overwrites] : outputs) {
    const Step& step = steps[number];
    tensors.push_back(
        overwrites && call.inputs[*overwrites].device() == call.device
            ? Tensor(call.inputs[*overwrites].shared_storage(), step.layout, step.dtype)
            : Tensor::empty(step.layout.shape, step.layout.strides, step.dtype, call.device));
  }
  return tensors;
}

Fuser::Fuser(DeviceType device, Kernel kernel, bool (*accepts)(const Primitive&)) {
  kFusedMap.kernels[static_cast<size_t>(device)] = kernel;
  acceptors[static_cast<size_t>(device)] = accepts;
}

bool Fuser::accepts(Device device, const Primitive& primitive) {
  const auto acceptor = acceptors[static_cast<size_t>(device.type)];
  return acceptor != nullptr && acceptor(primitive);
}

}  // namespace sorus::graph
