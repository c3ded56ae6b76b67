#include "sorus/graph/program.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "sorus/core/apply.h"
#include "sorus/core/backend.h"
#include "sorus/core/error.h"

namespace sorus::graph {
namespace {

// Counters, random state and moving statistics are this small.
constexpr size_t kAlwaysSavedBytes = 1 << 13;

}  // namespace

class Program::Run {
 public:
  explicit Run(const Program& program)
      : program_(program), graph_(program.graph_), slots_(graph_.buffers.size()) {}

  // The first input that does not fit, if any.
  std::optional<size_t> bind(TensorSpan inputs) {
    if (inputs.size() != graph_.inputs.size()) throw std::logic_error("a graph got other inputs");
    std::vector<std::pair<const Storage*, size_t>> distinct;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_first = !slots_[graph_.inputs[i].buffer].storage;
      if (!bind(inputs[i], graph_.inputs[i])) return i;
      if (is_first) distinct.emplace_back(slots_[graph_.inputs[i].buffer].storage.get(), i);
    }
    for (size_t id = 0; id < slots_.size(); ++id) {
      const Buffer& buffer = graph_.buffers[id];
      if (!buffer.held) continue;
      slots_[id].storage = buffer.held;
      if (buffer.is_external()) distinct.emplace_back(buffer.held.get(), inputs.size());
    }
    std::ranges::sort(distinct);
    const auto shared = std::ranges::adjacent_find(
        distinct, [](const auto& a, const auto& b) { return a.first == b.first; });
    return shared == distinct.end() ? std::nullopt : std::optional(shared->second);
  }

  std::optional<Miss> run_nodes() {
    bool can_undo = true;
    for (size_t number = 0; number < graph_.nodes.size(); ++number) {
      const Node& node = graph_.nodes[number];
      const Plan& plan = program_.plans_[number];
      const Scoped at_traced_line(pinned_place(), &node.place);
      can_undo &= !plan.is_final;
      try {
        if (!run(node, plan, can_undo)) return call_off(Miss::Cause::Outcome, number);
      } catch (const Error&) {
        // A GPU's error may be an earlier call's, which a second try would not meet again.
        if (!can_undo || !std::ranges::all_of(graph_.nodes, &Device::is_cpu, &Node::device)) throw;
        return call_off(Miss::Cause::Failure, number);
      }
      for (BufferId buffer : plan.freed) slots_[buffer].storage = nullptr;
    }
    return std::nullopt;
  }

  // Views keep their roots, so that a later write through one is differentiated as it would be.
  Tensors results(TensorSpan inputs) {
    Tensors tensors;
    for (const auto& [value, root, provenance] : graph_.results) {
      Tensor& base = slots_[value.buffer].root;
      if (graph_.buffers[value.buffer].kind == Buffer::Kind::Input) {
        const auto given = std::ranges::find(graph_.inputs, value.buffer, &Operand::buffer);
        base = inputs[given - graph_.inputs.begin()].root();
      }
      const Tensor plain = tensor_for(value);
      if (!base.defined()) {
        base = value.layout == root ? plain : tensor_for({value.buffer, root, value.dtype});
      }
      const bool is_view = value.layout != root && base.dtype() == value.dtype;
      tensors.push_back(is_view ? base.view(plain.layout()) : plain);
      tensors.back().provenance() = provenance;
    }
    return tensors;
  }

 private:
  struct Slot {
    std::shared_ptr<Storage> storage;
    int64_t shift = 0;  // in bytes, of an input from where the traced one lay
    Tensor root;
  };

  bool bind(const Tensor& input, const Operand& traced) {
    const Buffer& buffer = graph_.buffers[traced.buffer];
    if (input.dtype() != traced.dtype || input.device() != buffer.device ||
        input.shape() != traced.layout.shape || input.strides() != traced.layout.strides ||
        (program_.is_written_[traced.buffer] && input.storage().is_borrowed())) {
      return false;
    }
    std::shared_ptr<Storage> storage = Storage::source(input.shared_storage());
    const int64_t shift = (input.layout().offset - traced.layout.offset) * size_of(traced.dtype);
    if (buffer.is_pinned && (shift != 0 || storage->size() != buffer.bytes)) return false;
    Slot& slot = slots_[traced.buffer];
    if (!slot.storage) slot = {storage, shift};
    return slot.storage == storage && slot.shift == shift;
  }

  Tensor tensor_for(const Operand& operand) const {
    const Slot& slot = slots_[operand.buffer];
    Layout layout = operand.layout;
    if (slot.shift != 0) layout.offset += slot.shift / static_cast<int64_t>(size_of(operand.dtype));
    return {slot.storage, std::move(layout), operand.dtype};
  }

  // False if a value is not the expected one.
  bool run(const Node& node, const Plan& plan, bool saves) {
    if (node.primitive == &kDuplicate) {
      slots_[node.outputs[0].buffer].storage = duplicate(*slots_[node.inputs[0].buffer].storage);
      return true;
    }
    if (node.primitive == &kExpect) {
      const std::string value = bytes_of(tensor_for(node.inputs[0]));
      outcomes_ += value;
      return value == node.attributes.as<std::string>();
    }
    for (size_t i = 0; saves && i < plan.saved.size(); ++i) {
      const BufferId buffer = plan.saved[i];
      saved_.emplace_back(slots_[buffer].storage, duplicate(*slots_[buffer].storage));
    }
    operands_.clear();
    for (const Operand& input : node.inputs) operands_.push_back(tensor_for(input));
    const DeviceScope as_traced(node.device);
    const Tensors outputs = apply(*node.primitive, operands_, node.attributes);
    operands_.clear();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Slot& slot = slots_[node.outputs[i].buffer];
      if (slot.storage) continue;  // the kernel passed an input on
      if (outputs[i].layout() != node.outputs[i].layout) {
        throw std::logic_error(cat(node.primitive->name, " laid its result out in a new way"));
      }
      slot.storage = outputs[i].shared_storage();
    }
    return true;
  }

  Miss call_off(Miss::Cause cause, size_t number) {
    for (const auto& [storage, old] : saved_) {
      if (old->size() == 0) continue;
      backend_between(storage->device(), old->device())
          .copy(storage->device(), storage->data(), old->device(), old->data(), old->size());
    }
    return {cause, 0, std::move(outcomes_),
            static_cast<double>(number) / static_cast<double>(graph_.nodes.size())};
  }

  const Program& program_;
  const Graph& graph_;
  std::vector<Slot> slots_;  // by buffer
  std::vector<Tensor> operands_;
  std::vector<std::pair<std::shared_ptr<Storage>, std::shared_ptr<Storage>>> saved_;
  std::string outcomes_;
};

Program::Program(Graph graph)
    : graph_(std::move(graph)), is_written_(graph_.written_buffers()), plans_(graph_.nodes.size()) {
  const std::vector<size_t> last_uses = graph_.last_uses();
  for (BufferId id = 0; id < graph_.buffers.size(); ++id) {
    if (graph_.buffers[id].kind == Buffer::Kind::Temporary && last_uses[id] < plans_.size()) {
      plans_[last_uses[id]].freed.push_back(id);
    }
  }

  size_t certain_from = 0;
  for (size_t number = 0; number < plans_.size(); ++number) {
    if (graph_.nodes[number].primitive != &kExpect) continue;
    outcomes_ += graph_.nodes[number].attributes.as<std::string>();
    certain_from = number;
  }
  std::vector<bool> is_saved(graph_.buffers.size());
  for (size_t number = 0; number < plans_.size(); ++number) {
    const Node& node = graph_.nodes[number];
    for (const Operand& target : std::span(node.inputs).first(node.written)) {
      const Buffer& buffer = graph_.buffers[target.buffer];
      if (!buffer.is_external() || is_saved[target.buffer]) continue;
      if (number < certain_from || (node.device.is_cpu() && buffer.bytes <= kAlwaysSavedBytes)) {
        plans_[number].saved.push_back(target.buffer);
        is_saved[target.buffer] = true;
      } else {
        plans_[number].is_final = true;
      }
    }
  }
}

std::variant<Tensors, Miss> Program::run(TensorSpan inputs) const {
  Run run(*this);
  if (const std::optional<size_t> input = run.bind(inputs)) {
    return Miss{Miss::Cause::Inputs, *input};
  }
  if (std::optional<Miss> miss = run.run_nodes()) return std::move(*miss);
  return run.results(inputs);
}

}  // namespace sorus::graph
