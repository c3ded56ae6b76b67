#pragma once

#include <utility>

#include "sorus/core/primitive.h"
#include "sorus/ops/window.h"

namespace sorus::prim {

struct Pool {
  Window window;    // resolved
  Dims input_size;  // spatial
  bool operator==(const Pool&) const = default;
};

// Positions are int32, row-major within one channel's plane, and -1 for a window that holds only
// padding.
extern const Primitive max_pool;       // (x; Pool) -> maxima, their positions
extern const Primitive max_pool_grad;  // (output gradient, positions; Pool)
extern const Primitive sum_pool;       // (x; Pool)
extern const Primitive sum_pool_grad;  // (output gradient; Pool)

}  // namespace sorus::prim

namespace sorus::ops {

// Padding never wins; NaN does.
Tensor max_pool(const Tensor& x, const Window& window);
std::pair<Tensor, Tensor> max_pool_with_positions(const Tensor& x, const Window& window);

Tensor sum_pool(const Tensor& x, const Window& window);
// `count_padding` puts the window's explicit padding into the divisor. What `Fit` adds never is.
Tensor avg_pool(const Tensor& x, const Window& window, bool count_padding);

}  // namespace sorus::ops
