#include "sorus/graph/graph.h"

#include <utility>

#include "sorus/core/backend.h"
#include "sorus/graph/fused_map.h"

namespace sorus::graph {

constinit const Primitive kDuplicate{.name = "duplicate"};
constinit const Primitive kExpect{.name = "expect"};

namespace {

std::string name_of(const Graph& graph, const Operand& operand) {
  if (const std::optional<double> number = graph.constant_number(operand)) return cat(*number);
  constexpr const char* kPrefixes[] = {"in", "state", "const", "%"};
  return cat(kPrefixes[static_cast<size_t>(graph.buffers[operand.buffer].kind)], operand.buffer);
}

std::string operation_of(const Node& node) {
  if (node.primitive != &kFusedMap) return node.primitive->name;
  std::string steps;
  for (const FusedMap::Step& step : node.attributes.as<FusedMap>().steps) {
    steps += cat(steps.empty() ? "" : " ", step.primitive->name);
  }
  return cat("fused[", steps, "]");
}

}  // namespace

BufferId Graph::add(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers.size() - 1);
}

std::optional<double> Graph::constant_number(const Operand& operand) const {
  const Buffer& buffer = buffers[operand.buffer];
  if (buffer.kind != Buffer::Kind::Constant || !buffer.held->device().is_cpu() ||
      element_count(operand.layout.shape) != 1 || is_complex(operand.dtype)) {
    return std::nullopt;
  }
  const Tensor number(buffer.held, operand.layout, operand.dtype);
  return Scalar::load(number.data(), operand.dtype).to_double();
}

std::vector<bool> Graph::written_buffers() const {
  std::vector<bool> is_written(buffers.size());
  for (const Node& node : nodes) {
    for (size_t i = 0; i < node.written; ++i) is_written[node.inputs[i].buffer] = true;
  }
  return is_written;
}

std::vector<bool> Graph::returned_buffers() const {
  std::vector<bool> is_returned(buffers.size());
  for (const Result& result : results) is_returned[result.value.buffer] = true;
  return is_returned;
}

std::vector<size_t> Graph::last_uses() const {
  std::vector<size_t> last(buffers.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Operand& input : nodes[i].inputs) last[input.buffer] = i;
    for (const Operand& output : nodes[i].outputs) last[output.buffer] = i;
  }
  for (const Result& result : results) last[result.value.buffer] = nodes.size();
  return last;
}

std::string to_text(const Graph& graph) {
  const auto listed = [&](const std::vector<Operand>& operands, bool has_types) {
    std::string text;
    for (const Operand& operand : operands) {
      text += cat(text.empty() ? "" : ", ", name_of(graph, operand));
      if (has_types) text += cat(": ", operand.dtype, operand.layout.shape);
    }
    return text;
  };
  std::string text;
  for (const Operand& input : graph.inputs) text += listed({input}, true) + "\n";
  for (const Node& node : graph.nodes) {
    if (!node.outputs.empty()) text += listed(node.outputs, true) + " = ";
    text += cat(operation_of(node), "(", listed(node.inputs, false), ")");
    if (node.place.site) {
      text += cat("  # ", node.place.backward_of ? "gradient of " : "", node.place.site);
    }
    text += '\n';
  }
  std::vector<Operand> results;
  results.reserve(graph.results.size());
  for (const Result& result : graph.results) results.push_back(result.value);
  return text + "return " + listed(results, false);
}

std::shared_ptr<Storage> duplicate(const Storage& storage) {
  const Device device = storage.device();
  const auto bytes = static_cast<int64_t>(storage.size());
  const Tensor copy = Tensor::empty({bytes}, DType::UInt8, device);
  if (bytes > 0) backend_for(device).copy(device, copy.data(), device, storage.data(), bytes);
  return copy.shared_storage();
}

std::string bytes_of(const Tensor& x) {
  std::string bytes(x.nbytes(), '\0');
  backend_for(x.device()).copy(kCpu, bytes.data(), x.device(), x.data(), bytes.size());
  return bytes;
}

}  // namespace sorus::graph
