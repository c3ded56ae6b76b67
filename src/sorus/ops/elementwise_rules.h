#pragma once

// What the families of element-wise primitives share.

#include <optional>
#include <utility>

#include "sorus/ops/copy.h"
#include "sorus/ops/operand.h"
#include "sorus/ops/reduce.h"
#include "sorus/ops/rules.h"

namespace sorus::prim {

// The gradient of the input, from that of the output and the one tensor that was saved.
using UnaryRule = Tensor (*)(const Tensor& g, const Tensor& saved);

template <UnaryRule kRule, Saves kSaves>
Tensors unary_derivative(const Backward& backward) {
  const Tensor& saved = kSaves == Saves::Inputs ? backward.inputs[0] : backward.outputs[0];
  return {kRule(backward.gradient(), saved)};
}

// A step function: its derivative is zero.
constexpr Primitive unary(const char* name, void (*shape_rule)(Call&)) {
  return {.name = name,
          .shape_rule = shape_rule,
          .labels = elementwise_labels,
          .shaping = Shaping::Keeps};
}

template <Saves kSaves, UnaryRule kRule>
constexpr Primitive unary(const char* name, void (*shape_rule)(Call&)) {
  return {.name = name,
          .shape_rule = shape_rule,
          .derivative = unary_derivative<kRule, kSaves>,
          .saves = kSaves,
          .labels = elementwise_labels,
          .shaping = Shaping::Keeps};
}

[[noreturn]] void refuse_broadcast(const Call& call);

template <Domain kDomain>
void broadcast_rule(Call& call) {
  const Tensor& last = call.inputs.back();
  require_dtype(call.primitive.name, last, kDomain);
  call.outputs.push_back(spec_of(last));
  Dims& shape = call.outputs[0].shape;
  for (const Tensor& input : call.inputs) {
    if (input.shape() == shape) continue;
    std::optional<Dims> joint = broadcast_shapes(shape, input.shape());
    if (!joint) refuse_broadcast(call);
    shape = std::move(*joint);
  }
}

// The gradient of one input, still in the output's shape; undefined if it is zero.
using PartialRule = Tensor (*)(const Tensor& g, TensorSpan x, size_t input);

template <PartialRule kRule>
Tensor unbroadcast(const Backward& backward, size_t input) {
  const Tensor gradient = kRule(backward.gradient(), backward.inputs, input);
  return gradient.defined() ? ops::sum_to(gradient, backward.input_specs[input].shape) : gradient;
}

template <PartialRule kRule>
constexpr auto kDerivative = per_input<unbroadcast<kRule>>;

constexpr Primitive elementwise(const char* name, void (*shape_rule)(Call&),
                                Tensors (*derivative)(const Backward&) = nullptr,
                                Saves saves = Saves::Inputs) {
  return {.name = name,
          .shape_rule = shape_rule,
          .derivative = derivative,
          .saves = saves,
          .labels = elementwise_labels,
          .shaping = Shaping::Keeps};
}

}  // namespace sorus::prim

namespace sorus::ops {

inline Tensor analytic(const Primitive& primitive, const Tensor& x) {
  return apply_one(primitive, {cast(x, promote(x.dtype(), Kind::Float))});
}

inline Tensor binary(const Primitive& primitive, const Operand& a, const Operand& b, DType dtype) {
  return apply_one(primitive, {a.as(dtype), b.as(dtype)});
}

inline Tensor binary(const Primitive& primitive, const Operand& a, const Operand& b) {
  return binary(primitive, a, b, common_dtype(a, b));
}

}  // namespace sorus::ops
