#pragma once

// Writing into a tensor. See Note [Value ids] and Note [Snapshots].

#include "sorus/core/primitive.h"
#include "sorus/ops/operand.h"

namespace sorus::prim {

// A view's place within its root. Both layouts are given, so that the meaning does not depend on
// how the tensor at hand (the root's gradient, say) happens to lie in memory.
struct Region {
  Layout root;
  Layout view;
  bool operator==(const Region&) const = default;
};

extern const Primitive assign;        // (target, value of the same shape and dtype) -> ()
extern const Primitive restride;      // (x; Dims strides) -> a copy laid out so
extern const Primitive read_region;   // (root laid out as Region::root; Region)
extern const Primitive write_region;  // (the same, value; Region) -> the root's new value

Tensor region_of(const Tensor& root, const Region& region);

}  // namespace sorus::prim

namespace sorus::ops {

// Broadcasts a value that is to be written to a place of `shape`.
Tensor fit_to(Tensor value, const Dims& shape);

// Both cast `value` to the target's dtype and broadcast it to its shape.

// As `target[...] = value`: gradients flow to `value`, and no longer to what it replaced.
void write(const Tensor& target, const Operand& value);

// Updates state, such as a parameter. Differentiation does not see it.
void assign(const Tensor& target, const Operand& value);

}  // namespace sorus::ops
