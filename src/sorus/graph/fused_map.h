#pragma once

// Element-wise operations that run as one pass over memory.

#include <optional>
#include <vector>

#include "sorus/core/primitive.h"

namespace sorus::graph {

// All steps have the same number of elements, and each counts them in the order in which its
// result would lie in memory. Element i of a step is computed from element i of earlier steps.
struct FusedMap {
  struct Source {
    bool is_step = false;  // or else an input of the call, which is broadcast to the step's shape
    size_t number = 0;

    bool operator==(const Source&) const = default;
  };

  struct Step {
    const Primitive* primitive = nullptr;
    SmallVector<Source, 3> sources;
    Layout layout;
    DType dtype = DType::Float32;

    bool operator==(const Step&) const = default;
  };

  struct Output {
    size_t step = 0;
    // An input that lies as the output will, and that neither a later step nor anything else reads.
    std::optional<size_t> overwrites;

    bool operator==(const Output&) const = default;
  };

  static constexpr size_t kMostSteps = 24;
  static constexpr size_t kMostInputs = 16;
  static constexpr size_t kMostAxes = 6;

  // Inputs are numbered in the order of their first use. Only steps with one layout share one.
  std::vector<Step> steps;
  std::vector<Output> outputs;

  bool operator==(const FusedMap&) const = default;

  // For a kernel: room for the outputs.
  Tensors allocate(const Call& call) const;
};

extern const Primitive kFusedMap;

// A namespace-scope constant of this type gives a back end's kernel for `kFusedMap`, and says which
// primitives can be its steps.
struct Fuser {
  Fuser(DeviceType device, Kernel kernel, bool (*accepts)(const Primitive&));

  static bool accepts(Device device, const Primitive& primitive);
};

}  // namespace sorus::graph
