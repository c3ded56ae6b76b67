#pragma once

#include <unordered_map>

#include "sorus/core/apply.h"

namespace sorus {

// Runs a program that was written for one example on a whole batch of them.
//
// The program sees stand-ins, which have an example's shape and none of its values. Under a
// stand-in's id this mode keeps the batch, with the examples on axis 0, and it turns each call on
// stand-ins into calls on batches. Modes further in see only the first, and those further out only
// the second, so it nests with tapes and with itself in any order.
class Batcher final : public Mode {
 public:
  explicit Batcher(int64_t size);

  // Both are called outside this mode's scope. The second repeats a tensor that all examples share.
  Tensor stand_in_for(const Tensor& batch);
  Tensor batch_of(const Tensor& example) const;

  bool varies(const Tensor& example) const { return batches_.contains(example.id()); }

  Tensors intercept(const Call& call) override;

 private:
  Tensor stand_in_for_result(const Call& call, const Tensor& batch);

  int64_t size_;
  ValueId first_id_;  // tensors with lower ids were made before the program began
  std::unordered_map<ValueId, Tensor> batches_;
};

// Holds a Batcher as a mode, and lets `require_one_value` know its stand-ins.
class BatchScope {
 public:
  explicit BatchScope(Batcher& batcher);

 private:
  friend void require_one_value(const Tensor& x);

  Batcher& batcher_;
  const BatchScope* outer_;
  Scoped<const BatchScope*> innermost_;
  ModeScope mode_;
};

bool is_batching();

// Throws if `x` is a stand-in. Call it before reading a tensor's values on the host.
void require_one_value(const Tensor& x);

}  // namespace sorus
