#pragma once

// Derivatives that a program gives itself. A Cell's `bprop`, hooks and `recompute` rest on these.

#include <functional>
#include <memory>

#include "sorus/core/primitive.h"

namespace sorus {

struct CustomBackward {
  TensorSpan inputs;
  TensorSpan outputs;
  TensorSpan gradients;          // by output; zeros for one that the loss does not depend on
  std::span<const bool> wanted;  // by input
};

// Returns a gradient, or an undefined tensor, for each input. If it is written with operators, it
// can be differentiated and batched like any derivative.
using CustomRule = std::function<Tensors(const CustomBackward&)>;

namespace prim {

struct Custom {
  std::shared_ptr<const CustomRule> rule;
  size_t output_count;
  bool operator==(const Custom&) const = default;
};

extern const Primitive custom;         // (outputs..., inputs...; Custom) -> the outputs
extern const Primitive gradient_hook;  // (x; Custom) -> ()

// Calls a rule, with the conjugation that derivatives expect, and checks its answer.
Tensors run_rule(const CustomRule& rule, CustomBackward backward);

}  // namespace prim

// Returns `outputs` as new values, whose gradients reach `inputs` through `rule` and by no other
// way.
Tensors with_derivative(TensorSpan outputs, TensorSpan inputs, CustomRule rule);

// Has the recording tapes pass the whole gradient of `x`, from earlier uses too, through `rule`.
// It sees no inputs or outputs.
void hook_gradient(const Tensor& x, CustomRule rule);

}  // namespace sorus
