#pragma once

// Operators whose result shares memory with their input.

#include <optional>

#include "sorus/core/error.h"
#include "sorus/core/primitive.h"

namespace sorus::prim {

// `count` positions of one axis: start, start + step, ...
struct Slice {
  int64_t axis;
  int64_t start;
  int64_t step;
  int64_t count;
  bool operator==(const Slice&) const = default;
};

struct Unslice {
  Slice slice;
  int64_t size;
  bool operator==(const Unslice&) const = default;
};

extern const Primitive reshape;  // (x whose strides allow it; Dims)
extern const Primitive permute;  // (x; Dims)
extern const Primitive expand;   // (x; Dims)
extern const Primitive slice;    // (x; Slice)
extern const Primitive unslice;  // (x; Unslice) -> zeros, with x in the slice

// Where the elements of `slice` lie.
Layout sliced(Layout layout, const Slice& slice);

}  // namespace sorus::prim

namespace sorus::ops {

// One size may be -1. Copies only if no strides can express the new shape.
Tensor reshape(const Tensor& x, Dims shape);
Tensor flatten(const Tensor& x, int64_t first_axis = 0, int64_t last_axis = -1);
Tensor expand_dims(const Tensor& x, int64_t axis);
// Drops those of `axes` that have size 1.
Tensor squeeze(const Tensor& x, const Dims& axes);

Tensor permute(const Tensor& x, const Dims& order);
Tensor swap_axes(const Tensor& x, int64_t a, int64_t b);
Tensor move_axis(const Tensor& x, int64_t from, int64_t to);

// Broadcasts without copying. Elements repeat in memory, so the result must not be written to.
Tensor expand(const Tensor& x, const Dims& shape);

// With Python's rules for negative, absent and out-of-range bounds.
Tensor slice(const Tensor& x, int64_t axis, std::optional<int64_t> start,
             std::optional<int64_t> stop, int64_t step = 1);
// Picks one position and drops the axis.
Tensor select(const Tensor& x, int64_t axis, int64_t index);

// Zeros of size `size` along the slice's axis, with `x` in the slice: the adjoint of slicing.
Tensor unslice(const Tensor& x, const prim::Slice& slice, int64_t size);

// For an index outside its axis; `whereabouts` may say where it was found.
Error position_error(int64_t index, std::string_view whereabouts, int64_t axis, int64_t size);

}  // namespace sorus::ops
