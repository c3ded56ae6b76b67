#pragma once

// Matrix products that do the next step while their result is in the cache.

#include "sorus/ops/matmul.h"
#include "sorus/ops/optimizer.h"

namespace sorus::graph {

// (a, b, optional bias; prim::Matmul), of two matrices.
extern const Primitive kRectifiedProduct;

struct ProductUpdate {
  const Primitive* optimizer;
  prim::Update update;  // of one parameter
  prim::Matmul product;

  bool operator==(const ProductUpdate&) const = default;
};

// An optimizer's step whose gradient is the product of two matrices. Its inputs are the
// optimizer's, with the first matrix in the gradient's place, and then the second.
extern const Primitive kProductUpdate;

}  // namespace sorus::graph
