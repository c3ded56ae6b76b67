#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "sorus/core/attributes.h"
#include "sorus/core/tensor.h"

namespace sorus {

struct Primitive;

struct Spec {
  Dims shape;
  DType dtype = DType::Float32;

  bool operator==(const Spec&) const = default;
};

using Specs = SmallVector<Spec, 1>;

inline Spec spec_of(const Tensor& tensor) { return {tensor.shape(), tensor.dtype()}; }

// One use of a primitive. The shape rule fills in `outputs`; modes and kernels read it.
struct Call {
  const Primitive& primitive;
  TensorSpan inputs;
  Attributes attributes;
  Device device;
  Specs outputs;

  template <class T>
  const T& get() const {
    return attributes.as<T>();
  }
};

// What a derivative is given.
struct Backward {
  Attributes attributes;
  std::span<const Spec> input_specs;
  TensorSpan inputs;   // empty unless the primitive saves them
  TensorSpan outputs;  // likewise, except that auxiliary outputs are always there
  // By output. With several outputs, those that the loss does not depend on are undefined.
  TensorSpan gradients;
  std::span<const bool> wanted;  // by input

  template <class T>
  const T& get() const {
    return attributes.as<T>();
  }
  const Tensor& gradient() const { return gradients[0]; }
};

// Names the axes of a call, as einsum does. Axes that share a label can be split together, and the
// pieces computed apart. If an output lacks the label, its pieces are partial sums.
struct Labels {
  static constexpr int64_t kWhole = -1;  // an axis that cannot be split

  std::vector<Dims> inputs;
  std::vector<Dims> outputs;
};

struct Kernel {
  // Allocates the outputs, in whatever layout suits it, to the shapes in `Call::outputs`.
  Tensors (*run)(const Call&) = nullptr;
  // If set, a call that it declines goes to the primitive's decomposition.
  bool (*supports)(const Call&) = nullptr;
  // Which inputs it can read where they lie on the host. It finds all others on the call's device.
  bool (*reads_on_host)(const Tensor&) = nullptr;
};

inline bool gives_float32(const Call& call) { return call.outputs[0].dtype == DType::Float32; }

// Which tensors a derivative reads, and so a tape must keep.
enum class Saves : uint8_t { Nothing, Inputs, Outputs, Both };

// How a result's shape relates to the inputs', which decides whom an error about it blames.
enum class Shaping : uint8_t { Sets, Keeps, Views };

// Where a call runs if all its inputs are on the host: see Note [Placement]. Views stay there.
enum class Placement : uint8_t { OnChosenDevice, WithInputs };

// Everything the engine knows about an operation. Each is a constant in its family's file.
struct Primitive {
  const char* name;
  // Checks the inputs and adds the outputs' shapes and dtypes to the call.
  void (*shape_rule)(Call&);
  // One gradient per input, of any dtype, or undefined; written with operators. Without one, the
  // primitive is differentiated through its decomposition, and without that it is a constant.
  Tensors (*derivative)(const Backward&) = nullptr;
  Saves saves = Saves::Nothing;
  // Null if no axis can be split.
  Labels (*labels)(const Call&) = nullptr;
  Shaping shaping = Shaping::Sets;
  // The same result from other operators, which lets a fused kernel cover only the common case.
  Tensors (*decomposition)(const Call&) = nullptr;
  // The number of trailing outputs that carry no gradient, such as saved statistics.
  size_t auxiliary_outputs = 0;
  // For a primitive with effects: how many leading inputs it writes to.
  size_t (*written_inputs)(const Call&) = nullptr;
  Placement placement = Placement::OnChosenDevice;

  mutable std::array<Kernel, kDeviceTypeCount> kernels{};
};

// Adapts a rule for one input at a time; it is asked only for the wanted ones.
template <Tensor (*Rule)(const Backward&, size_t input)>
Tensors per_input(const Backward& backward) {
  Tensors gradients(backward.wanted.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (backward.wanted[i]) gradients[i] = Rule(backward, i);
  }
  return gradients;
}

// A namespace-scope constant of this type registers kernels when the library loads.
class KernelTable {
 public:
  struct Row {
    const Primitive& primitive;
    Tensors (*run)(const Call&);
    bool (*supports)(const Call&) = nullptr;
  };

  using ReadsOnHost = bool (*)(const Tensor&);

  KernelTable(DeviceType device, std::initializer_list<Row> rows, ReadsOnHost reads = nullptr);
  // For kernels that serve every device, such as views.
  KernelTable(std::initializer_list<Row> rows, ReadsOnHost reads = nullptr);
};

// Every primitive that has a kernel.
const std::vector<const Primitive*>& registered_primitives();

}  // namespace sorus
