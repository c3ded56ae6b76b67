#pragma once

// Reading and writing at positions that a tensor holds.

#include "sorus/core/error.h"
#include "sorus/core/primitive.h"
#include "sorus/ops/operand.h"

namespace sorus::prim {

struct IndexRange {
  int64_t axis;  // for the message
  int64_t size;
  bool operator==(const IndexRange&) const = default;
};

// The one place where indices are checked: the primitives below trust its result. A GPU
// raises later, so until then a bad index becomes one far below 0, which its kernels skip.
extern const Primitive checked_index;   // (int64 index; IndexRange) -> from 0 to size - 1
extern const Primitive take;            // (x, 1-D index; int64_t axis)
extern const Primitive put;             // (x, 1-D index, values; int64_t axis): the last one wins
extern const Primitive put_add;         // the same, adding
extern const Primitive true_positions;  // (1-D mask; int64_t count)

// For a kernel of `checked_index` that finds `value` at row-major number `position`.
Error index_out_of_range(const Dims& shape, const IndexRange& range, int64_t value,
                         int64_t position);

}  // namespace sorus::prim

namespace sorus::ops {

// Integer indices into an axis of `size`, as int64, with negative ones counted from the end.
Tensor checked_index(const Tensor& index, int64_t axis, int64_t size);

// Whole slices of `x`: the index's axes replace `axis`. The first `batch_axes` axes of the two
// correspond, so that each batch has indices of its own.
Tensor take(const Tensor& x, const Tensor& index, int64_t axis, int64_t batch_axes = 0);
// The same for an index from `checked_index`, and an axis that is not negative.
Tensor take_checked(const Tensor& x, const Tensor& index, int64_t axis);
// Single elements: result[i, j] = x[i, index[i, j]] for axis 1.
Tensor take_along_axis(const Tensor& x, const Tensor& index, int64_t axis);

// What becomes of several values for one place.
enum class Repeats : uint8_t { LastWins, Add };

// A copy of `x` with result[i, index[i, j]] = values[i, j] for axis 1, or += to add. `values` has
// the index's shape, or is one value for all.
Tensor put_along_axis(const Tensor& x, const Tensor& index, const Operand& values, int64_t axis,
                      Repeats repeats = Repeats::LastWins);

// The same for whole slices, where `take` would read them. `values` has the shape and the dtype of
// what that would give.
Tensor put(const Tensor& x, const Tensor& index, const Tensor& values, int64_t axis,
           Repeats repeats = Repeats::LastWins);

// The positions of the non-zero elements, as (count, rank).
Tensor nonzero(const Tensor& x);
// Their row-major numbers.
Tensor flat_nonzero(const Tensor& x);

}  // namespace sorus::ops
