#pragma once

#include <vector>

#include "sorus/ops/view.h"

namespace sorus::prim {

struct Assembly {
  std::vector<Slice> places;  // along one axis, and without overlap
  int64_t size;               // of that axis
  Dims order;                 // of the result's axes in memory

  int64_t axis() const { return places[0].axis; }
  bool operator==(const Assembly&) const = default;
};

// The gradient of several slices of one tensor, in one pass.
extern const Primitive assemble;  // (parts...; Assembly) -> zeros, with each part in its place

}  // namespace sorus::prim
