#pragma once

#include <optional>

#include "sorus/core/primitive.h"

namespace sorus::prim {

struct Reduce {
  Dims axes;  // sorted
  bool keep_dims;
  bool operator==(const Reduce&) const = default;
};

extern const Primitive sum, prod, max, min;  // (x; Reduce), in the dtype of x
extern const Primitive argmax, argmin;       // (x; Reduce over one axis), as int64

}  // namespace sorus::prim

namespace sorus::ops {

// The axes to reduce over; all of them if absent.
using Axes = std::optional<Dims>;

// These two keep the dtype, except that they count bools as int64.
Tensor sum(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor prod(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
// The mean of integers is an integer, rounded toward zero.
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor variance(const Tensor& x, const Axes& axes = {}, bool keep_dims = false, int64_t ddof = 0);
// NaN wins. Ties share the gradient equally.
Tensor max(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor min(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor any(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor all(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);

// The first of the extremes; with no axis, its position in the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int64_t> axis = {}, bool keep_dims = false);
Tensor argmin(const Tensor& x, std::optional<int64_t> axis = {}, bool keep_dims = false);

// Undoes a broadcast of `shape` by summing.
Tensor sum_to(const Tensor& x, const Dims& shape);

}  // namespace sorus::ops
