#pragma once

#include <optional>

#include "sorus/core/primitive.h"

namespace sorus::prim {

struct SortOrder {
  bool descending;
  int64_t count;  // how many of each row's first positions are wanted
  bool operator==(const SortOrder&) const = default;
};

extern const Primitive sort_order;  // (x; SortOrder) -> int64 positions, over the last axis

}  // namespace sorus::prim

namespace sorus::ops {

// The positions along `axis` in the order of their values, or the first `count` of them. Equal
// values keep their order, and NaN is the greatest. `take_along_axis` gives the sorted values, and
// with that their gradient.
Tensor sort_order(const Tensor& x, int64_t axis = -1, bool descending = false,
                  std::optional<int64_t> count = {});

}  // namespace sorus::ops
