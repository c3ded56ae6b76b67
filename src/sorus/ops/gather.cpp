#include "sorus/ops/gather.h"

#include "sorus/ops/binary.h"
#include "sorus/ops/copy.h"
#include "sorus/ops/creation.h"
#include "sorus/ops/join.h"
#include "sorus/ops/reduce.h"
#include "sorus/ops/rules.h"
#include "sorus/ops/view.h"

namespace sorus::prim {
namespace {

// The index's label takes the place of the indexed axis.
Dims taken_labels(const Call& call) { return iota_dims(call.inputs[0].rank()); }
Dims source_labels(const Call& call) {
  return labels_except(call.inputs[0].rank(), {call.get<int64_t>()});
}

Labels put_labels(const Call& call) {
  const Dims labels = source_labels(call);
  return {{labels, {Labels::kWhole}, labels}, {labels}};
}

Tensors take_derivative(const Backward& backward) {
  const Tensor& g = backward.gradient();
  const Tensor zeros = ops::zeros(backward.input_specs[0].shape, g.dtype(), g.device());
  return {apply_one(put_add, {zeros, backward.inputs[1], g}, backward.attributes)};
}

Tensor put_add_derivative(const Backward& backward, size_t input) {
  if (input == 0) return backward.gradient();
  return apply_one(take, {backward.gradient(), backward.inputs[1]}, backward.attributes);
}

Tensor put_derivative(const Backward& backward, size_t input) {
  const Tensor& g = backward.gradient();
  const Tensor& index = backward.inputs[1];
  const auto axis = backward.get<int64_t>();
  if (input == 0) return apply_one(put, {g, index, ops::full_like(backward.inputs[2], 0)}, axis);

  // Of the values written to one place, only the last reached the result.
  constexpr int64_t kOnlyAxis = 0;
  const Tensor order = ops::iota(index.numel(), g.device());
  const Tensor places = ops::zeros({g.size(axis)}, DType::Int64, g.device());
  const Tensor last_writer = apply_one(put, {places, index, order}, kOnlyAxis);
  Dims along_axis(g.rank(), 1);
  along_axis[axis] = index.numel();
  const Tensor won = ops::equal(apply_one(take, {last_writer, index}, kOnlyAxis), order);
  return ops::where(ops::reshape(won, along_axis), apply_one(take, {g, index}, axis), 0);
}

}  // namespace

Error index_out_of_range(const Dims& shape, const IndexRange& range, int64_t value,
                         int64_t position) {
  const auto& [axis, size] = range;
  const std::string whereabouts =
      shape.empty() ? "" : cat(", at position ", unravel(position, shape), " of the indices,");
  return ops::position_error(value, whereabouts, axis, size);
}

constinit const Primitive checked_index{
    .name = "checked_index",
    .shape_rule = like_input<kIntegers>,
    .labels = elementwise_labels,
    .shaping = Shaping::Keeps,
};

constinit const Primitive take{
    .name = "gather",
    .shape_rule =
        [](Call& call) {
          like_input(call);
          call.outputs[0].shape[call.get<int64_t>()] = call.inputs[1].numel();
        },
    .derivative = take_derivative,
    .saves = Saves::Inputs,
    .labels = [](const Call& call) -> Labels {
      return {{source_labels(call), {call.get<int64_t>()}}, {taken_labels(call)}};
    },
};

constinit const Primitive put{"scatter",     like_input<>, per_input<put_derivative>,
                              Saves::Inputs, put_labels,   Shaping::Keeps};
constinit const Primitive put_add{"scatter_add", like_input<>, per_input<put_add_derivative>,
                                  Saves::Inputs, put_labels,   Shaping::Keeps};

constinit const Primitive true_positions{
    .name = "nonzero",
    .shape_rule = [](Call& call) { call.outputs.push_back({{call.get<int64_t>()}, DType::Int64}); },
};

}  // namespace sorus::prim

namespace sorus::ops {
namespace {

void require_axes(std::string_view operation, const Tensor& x) {
  if (x.rank() > 0) return;
  throw value_error(operation, " cannot index a 0-d tensor.")
      .note(shape_history("It", x))
      .fix("give it an axis with reshape(1).");
}

}  // namespace

Tensor checked_index(const Tensor& index, int64_t axis, int64_t size) {
  prim::require_dtype("Indexing", index, prim::kIntegers, "index");
  return apply_one(prim::checked_index, {cast(index, DType::Int64)}, prim::IndexRange{axis, size});
}

Tensor take_checked(const Tensor& x, const Tensor& index, int64_t axis) {
  if (index.rank() == 1) return apply_one(prim::take, {x, index}, axis);
  Dims shape(x.shape().begin(), x.shape().begin() + axis);
  shape.append(index.shape().begin(), index.shape().end());
  shape.append(x.shape().begin() + axis + 1, x.shape().end());
  return reshape(apply_one(prim::take, {x, flatten(index)}, axis), shape);
}

Tensor take(const Tensor& x, const Tensor& index, int64_t axis) {
  require_axes("gather", x);
  axis = wrap_axis("gather", axis, x.rank());
  return take_checked(x, checked_index(index, axis, x.size(axis)), axis);
}

Tensor take_along_axis(const Tensor& x, const Tensor& index, int64_t axis) {
  require_axes("gather_elements", x);
  axis = wrap_axis("gather_elements", axis, x.rank());
  const Dims strides = contiguous_strides(x.shape());
  Tensor flat_index = checked_index(index, axis, x.size(axis)) * strides[axis];
  for (int64_t other : iota_dims(x.rank())) {
    if (index.rank() != x.rank() || (other != axis && index.size(other) > x.size(other))) {
      throw value_error("gather_elements along axis ", axis, ": indices of shape ", index.shape(),
                        " do not fit a tensor of shape ", x.shape(), ".")
          .fix("give the indices as many axes as the tensor, the others no larger than its own.");
    }
    if (other == axis) continue;
    Dims shape(x.rank(), 1);
    shape[other] = index.size(other);
    flat_index = flat_index + reshape(iota(shape[other], x.device()) * strides[other], shape);
  }
  return take_checked(flatten(x), flat_index, 0);
}

Tensor flat_nonzero(const Tensor& x) {
  const Tensor mask = flatten(cast(x, DType::Bool));
  return apply_one(prim::true_positions, {mask}, sum(mask).item().to_int());
}

Tensor nonzero(const Tensor& x) {
  const Tensor flat = flat_nonzero(x);
  if (x.rank() == 0) return zeros({flat.numel(), 0}, DType::Int64, x.device());
  const Dims strides = contiguous_strides(x.shape());
  Tensors columns;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    columns.push_back(mod(floor_div(flat, strides[axis]), x.size(axis)));
  }
  return stack(columns, 1);
}

}  // namespace sorus::ops
