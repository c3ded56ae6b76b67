#include "sorus/ops/copy.h"

#include "sorus/ops/rules.h"

namespace sorus::prim {
namespace {

struct Transfer {
  Device from;
  Device to;
  bool operator==(const Transfer&) const = default;
};

constexpr Primitive passing(const char* name, void (*shape_rule)(Call&),
                            Tensors (*derivative)(const Backward&)) {
  return {.name = name,
          .shape_rule = shape_rule,
          .derivative = derivative,
          .labels = elementwise_labels,
          .shaping = Shaping::Keeps};
}

void cast_rule(Call& call) { call.outputs.push_back({call.inputs[0].shape(), call.get<DType>()}); }

Tensors transfer_back(const Backward& backward) {
  return {ops::to_device(backward.gradient(), backward.get<Transfer>().from)};
}

Tensors share_memory(const Call& call) { return {call.inputs[0].alias()}; }

Tensors copy_between_devices(const Call& call) {
  const Tensor& x = call.inputs[0];
  const auto& [from, to] = call.get<Transfer>();
  const Tensor result = Tensor::empty(x.shape(), x.strides(), x.dtype(), to);
  backend_for(to.is_cpu() ? from : to).copy(to, result.data(), from, x.data(), x.nbytes());
  return {result};
}

}  // namespace

constinit const Primitive cast = passing("cast", cast_rule, pass_gradient);
constinit const Primitive copy = passing("copy", like_input<>, pass_gradient);
constinit const Primitive transfer = passing("transfer", like_input<>, transfer_back);
constinit const Primitive identity = passing("identity", like_input<>, pass_gradient);
constinit const Primitive stop_gradient = passing("stop_gradient", like_input<>, nullptr);

const KernelTable kCopyKernels{
    {identity, share_memory}, {stop_gradient, share_memory}, {transfer, copy_between_devices}};

}  // namespace sorus::prim

namespace sorus::ops {

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : apply_one(prim::cast, {x}, dtype);
}

Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : copy(x); }

Tensor to_device(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  return apply_one(prim::transfer, {x.is_dense() ? x : copy(x)},
                   prim::Transfer{x.device(), device});
}

Tensor copy(const Tensor& x) { return apply_one(prim::copy, {x}); }
Tensor identity(const Tensor& x) { return apply_one(prim::identity, {x}); }
Tensor stop_gradient(const Tensor& x) { return apply_one(prim::stop_gradient, {x}); }
Tensor widen(const Tensor& x) { return is_half(x.dtype()) ? cast(x, DType::Float32) : x; }

}  // namespace sorus::ops
