#pragma once

// How a call on one example becomes calls on a batch. Every result has the examples on axis 0.

#include <optional>

#include "sorus/core/primitive.h"

namespace sorus {

struct BatchedCall {
  const Call& example;
  int64_t size;
  Tensors inputs;               // with the examples on axis 0 where they vary
  SmallVector<bool, 8> varies;  // by input
};

// `x` as a batch of `size` equal examples, without a copy.
Tensor repeated(const Tensor& x, int64_t size);

// By the primitive's own rule or by its dimension labels, if either applies.
std::optional<Tensors> run_batched(const BatchedCall& call);
Tensors run_one_by_one(const BatchedCall& call);

}  // namespace sorus
