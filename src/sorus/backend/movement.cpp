// Kernels that only move elements, and so need no more of a device than its `Movers`.

#include "sorus/backend/arrange.h"
#include "sorus/core/placement.h"
#include "sorus/ops/assemble.h"
#include "sorus/ops/copy.h"
#include "sorus/ops/creation.h"
#include "sorus/ops/join.h"
#include "sorus/ops/view.h"
#include "sorus/ops/write.h"

namespace sorus::backend {
namespace {

Tensors filled(const Tensor& result, const Tensor& source) {
  copy_into(result, source);
  return {result};
}

Tensors copy(const Call& call) {
  return filled(Tensor::empty(call.outputs[0].shape, call.outputs[0].dtype, call.device),
                call.inputs[0]);
}

Tensors cast(const Call& call) {
  const Spec& spec = call.outputs[0];
  return filled(empty_like_inputs(spec.shape, spec.dtype, call.inputs, call.device),
                call.inputs[0]);
}

Tensors restride(const Call& call) {
  const Tensor& x = call.inputs[0];
  const auto& strides = call.get<Dims>();
  int64_t before = 0;
  int64_t after = 0;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    (strides[axis] < 0 ? before : after) += (x.size(axis) - 1) * strides[axis];
  }
  const Tensor memory = Tensor::empty({after - before + 1}, x.dtype(), call.device);
  return filled(memory.view({x.shape(), strides, -before}).alias(), x);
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
  const Tensor result = Tensor::empty(shape, strides, x.dtype(), call.device);
  fill_with_zeros(result);
  copy_into(result.view(prim::sliced(result.layout(), call.get<prim::Unslice>().slice)), x);
  return {result};
}

Tensors assemble(const Call& call) {
  const auto& [places, size, order] = call.get<prim::Assembly>();
  const auto& [shape, dtype] = call.outputs[0];
  const Tensor result = Tensor::empty(shape, dense_strides(shape, order), dtype, call.device);
  int64_t covered = 0;
  for (const prim::Slice& place : places) covered += place.count;
  if (covered < size) fill_with_zeros(result);
  for (size_t i = 0; i < places.size(); ++i) {
    copy_into(result.view(prim::sliced(result.layout(), places[i])), call.inputs[i]);
  }
  return {result};
}

Tensors concat(const Call& call) {
  const Tensor& first = call.inputs[0];
  const Dims& shape = call.outputs[0].shape;
  const Dims strides = dense_strides(shape, stride_order(first.shape(), first.strides()));
  const Tensor result = Tensor::empty(shape, strides, first.dtype(), call.device);
  prim::Slice place{.axis = call.get<int64_t>(), .start = 0, .step = 1};
  for (const Tensor& part : call.inputs) {
    place.count = part.size(place.axis);
    copy_into(result.view(prim::sliced(result.layout(), place)), part);
    place.start += place.count;
  }
  return {result};
}

const KernelTable kKernels{{
                               {prim::copy, copy},
                               {prim::fill, copy},
                               {prim::cast, cast},
                               {prim::restride, restride},
                               {prim::assign, assign},
                               {prim::write_region, write_region},
                               {prim::unslice, unslice},
                               {prim::assemble, assemble},
                               {prim::concat, concat},
                           },
                           is_single_value};

}  // namespace
}  // namespace sorus::backend
