// A convolution, as cuDNN's descriptors state it, and the engines that are offered for it.
#pragma once

#include <cudnn.h>

#include "numerics.h"

namespace standin {

struct TensorDescription {
  Array array;
  int64_t id, alignment;
};

struct Window {
  cudaDataType compute;
  bool flipped;  // a true convolution, not a cross-correlation
  Sizes before, after, strides, dilations;
};

struct Engine {
  const char* name;
  std::vector<cudnnBackendNumericalNote_t> notes;

  bool has(cudnnBackendNumericalNote_t note) const { return std::ranges::count(notes, note) != 0; }
};

// y = x * w. The role of the tensor that is computed tells a forward pass from the two gradients.
struct Convolution {
  enum Role : uint8_t { x, w, y };

  void check_shapes() const;
  // The engines that the heuristics name, best first. As with cuDNN, not each of them gives a plan.
  std::vector<const Engine*> engines(CUcontext context, bool fallback) const;
  bool has_plan(const Engine& engine) const;
  size_t workspace_size(const Engine& engine) const;
  void compute(const Engine& engine, Rounding inputs) const;
  Rounding input_rounding(const Engine& engine, CUcontext context) const;

  Role result;
  std::array<TensorDescription, 3> tensors;
  Window window;
  double alpha, beta;
};

}  // namespace standin
