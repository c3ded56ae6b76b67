#pragma once

// x[...] and x[...] = value, with NumPy's rules.

#include <optional>
#include <span>
#include <variant>

#include "sorus/ops/operand.h"

namespace sorus::ops {

struct Range {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

// A tensor holds integer positions or is a mask.
using Subscript = std::variant<int64_t, Range, NewAxis, Ellipsis, Tensor>;

// A view, unless a subscript is a tensor or steps backward.
Tensor get_item(const Tensor& x, std::span<const Subscript> subscripts);
void set_item(const Tensor& x, std::span<const Subscript> subscripts, const Operand& value);

}  // namespace sorus::ops
