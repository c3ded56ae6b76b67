#pragma once

// Note [One batch ahead]
// As an iterator hands out a batch, it starts to upload the next one, if that is ready. The copy
// then runs beside this batch's step, and nothing waits for it until that batch is handed out in
// turn. Small columns, such as labels, gain nothing from this, and stay on the host until used.

#include <optional>
#include <vector>

#include "sorus/cuda/runtime/transfer.h"
#include "sorus/data/block.h"

namespace sorus::data {

// The chosen device, if it is a GPU that is already in use. Reading data alone never opens one.
Device destination();

// A row of host tensors on its way to a GPU.
class Delivery {
 public:
  Delivery(const Row& row, Device device);

  bool carries(const Tensors& row, Device device) const;
  // Call it before starting the next delivery, or this thread's stream will wait for both.
  Tensors finish() const;

 private:
  Tensors row_;
  Device device_;
  std::vector<std::optional<cuda::Upload>> uploads_;  // by column
};

}  // namespace sorus::data
