#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sorus/core/small_vector.h"

namespace sorus {

// One integer per axis: a shape, strides (counted in elements), a position or a list of axes.
using Dims = SmallVector<int64_t, 5>;

// As Python writes a tuple: "(2, 3)", "(2,)", "()".
std::string to_text(const Dims& dims);

// The number of elements. Throws for a negative size, and for a count whose bytes could overflow.
int64_t element_count(const Dims& shape);

// The product of dims[first:last].
int64_t product(const Dims& dims, size_t first, size_t last);

// 0, 1, ..., count - 1.
Dims iota_dims(size_t count);

// Row-major strides.
Dims contiguous_strides(const Dims& shape);

// Gap-free strides that lay the axes out in `order`, outermost first.
Dims dense_strides(const Dims& shape, const Dims& order);

// The axes from the largest stride to the smallest. Axes that take no room (size 1 or stride 0)
// keep their place.
Dims stride_order(const Dims& shape, const Dims& strides);

// The position, axis by axis, of the element with row-major number `flat`.
Dims unravel(int64_t flat, const Dims& shape);

// The shape that both broadcast to, if there is one.
std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b);

// Counts a negative axis from the end. Throws, naming `operation`, if `rank` has no such axis.
// A 0-d tensor accepts the axes 0 and -1.
int64_t wrap_axis(std::string_view operation, int64_t axis, size_t rank);

// The same for a list; the result is sorted, and an axis may not repeat.
Dims wrap_axes(std::string_view operation, const Dims& axes, size_t rank);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace sorus
