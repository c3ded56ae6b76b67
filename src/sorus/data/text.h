#pragma once

// Note [Text]
// A column of strings (in UTF-8) or of bytes is a uint8 tensor with one more axis than the column,
// along which each item is padded with zeros, as in NumPy's dtype "S". Its block says so in
// `contents`. Stages therefore move text as they move numbers; only `join` evens out the widths.

#include <span>
#include <string_view>
#include <vector>

#include "sorus/core/tensor.h"

namespace sorus::data {

// These items as a column of this shape, whose first axis counts the rows.
Tensor text_column(std::span<const std::string_view> items, Dims shape);
// Views of a text column's items, in row-major order and without their padding.
std::vector<std::string_view> items_of(const Tensor& column);

}  // namespace sorus::data
