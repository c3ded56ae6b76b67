#include "sorus/backend/arrange.h"

#include <array>
#include <utility>

namespace sorus::backend {
namespace {

constinit std::array<Movers, kDeviceTypeCount> all_movers{};

const Movers& movers_of(const Tensor& x) {
  return all_movers[static_cast<size_t>(x.device().type)];
}

}  // namespace

MoversFor::MoversFor(DeviceType device, Movers movers) {
  all_movers[static_cast<size_t>(device)] = movers;
}

void copy_into(const Tensor& to, const Tensor& from) {
  if (to.numel() > 0) movers_of(to).copy_into(to, from);
}

void fill_with_zeros(const Tensor& dense) {
  if (dense.numel() > 0) movers_of(dense).fill_with_zeros(dense);
}

Tensor arranged(const Tensor& x, DType dtype, const Dims& order) {
  Dims strides = dense_strides(x.shape(), order);
  bool matches = x.dtype() == dtype;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    matches &= x.size(axis) == 1 || x.strides()[axis] == strides[axis];
  }
  if (matches) return x;
  Tensor result = Tensor::empty(x.shape(), std::move(strides), dtype, x.device());
  copy_into(result, x);
  return result;
}

Tensor row_major(const Tensor& x, DType dtype) {
  return x.is_contiguous() && x.dtype() == dtype ? x : arranged(x, dtype, iota_dims(x.rank()));
}

Tensor converted(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : arranged(x, dtype, stride_order(x.shape(), x.strides()));
}

Tensor empty_like_inputs(const Dims& shape, DType dtype, TensorSpan inputs, Device device) {
  for (const Tensor& x : inputs) {
    if (x.is_contiguous() || x.shape() != shape) continue;
    if (const Dims order = stride_order(shape, x.strides()); order != iota_dims(shape.size())) {
      return Tensor::empty(shape, dense_strides(shape, order), dtype, device);
    }
  }
  return Tensor::empty(shape, dtype, device);
}

}  // namespace sorus::backend
