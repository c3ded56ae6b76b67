// Kernels that only make or move elements.

#include <numeric>

#include "sorus/cpu/loop.h"
#include "sorus/ops/copy.h"
#include "sorus/ops/creation.h"
#include "sorus/ops/join.h"
#include "sorus/ops/view.h"
#include "sorus/ops/write.h"

namespace sorus::cpu {
namespace {

Tensors filled(const Tensor& result, const Tensor& source) {
  copy_into(result, source);
  return {result};
}

Tensors copy(const Call& call) {
  return filled(Tensor::empty(call.outputs[0].shape, call.outputs[0].dtype), call.inputs[0]);
}

Tensors cast(const Call& call) {
  const Spec& spec = call.outputs[0];
  return filled(empty_like_inputs(spec.shape, spec.dtype, call.inputs), call.inputs[0]);
}

Tensors restride(const Call& call) {
  const Tensor& x = call.inputs[0];
  const auto& strides = call.get<Dims>();
  int64_t before = 0;
  int64_t after = 0;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    (strides[axis] < 0 ? before : after) += (x.size(axis) - 1) * strides[axis];
  }
  const auto storage = std::make_shared<Storage>((after - before + 1) * size_of(x.dtype()), kCpu);
  return filled(Tensor(storage, {x.shape(), strides, -before}, x.dtype()), x);
}

Tensors iota(const Call& call) {
  const Tensor result = Tensor::empty(call.outputs[0].shape, DType::Int64);
  std::iota(result.data<int64_t>(), result.data<int64_t>() + result.numel(), int64_t{0});
  return {result};
}

Tensors assign(const Call& call) {
  copy_into(call.inputs[0], call.inputs[1]);
  return {};
}

Tensors write_region(const Call& call) {
  copy_into(prim::region_of(call.inputs[0], call.get<prim::Region>()), call.inputs[1]);
  return {call.inputs[0].alias()};
}

Tensors unslice(const Call& call) {
  const Tensor& x = call.inputs[0];
  const Dims& shape = call.outputs[0].shape;
  const Dims strides = dense_strides(shape, stride_order(x.shape(), x.strides()));
  const Tensor result = Tensor::empty(shape, strides, x.dtype(), kCpu);
  fill_with_zeros(result);
  copy_into(result.view(prim::sliced(result.layout(), call.get<prim::Unslice>().slice)), x);
  return {result};
}

Tensors concat(const Call& call) {
  const Tensor& first = call.inputs[0];
  const Dims& shape = call.outputs[0].shape;
  const Dims strides = dense_strides(shape, stride_order(first.shape(), first.strides()));
  const Tensor result = Tensor::empty(shape, strides, first.dtype(), kCpu);
  prim::Slice place{.axis = call.get<int64_t>(), .start = 0, .step = 1};
  for (const Tensor& part : call.inputs) {
    place.count = part.size(place.axis);
    copy_into(result.view(prim::sliced(result.layout(), place)), part);
    place.start += place.count;
  }
  return {result};
}

const KernelTable kKernels{DeviceType::Cpu,
                           {
                               {prim::copy, copy},
                               {prim::fill, copy},
                               {prim::cast, cast},
                               {prim::restride, restride},
                               {prim::iota, iota},
                               {prim::assign, assign},
                               {prim::write_region, write_region},
                               {prim::unslice, unslice},
                               {prim::concat, concat},
                           }};

}  // namespace
}  // namespace sorus::cpu
