#pragma once

// Note [The error slot]
// A device assert would end every later use of the GPU in the process. So a kernel that meets a bad
// index replaces it with one that later kernels skip, and writes its value and position to a slot
// in host memory. The next wait for the stream raises the error, with the place that the launch
// recorded. In between, optimizers leave the weights alone, as they would have on a CPU.

#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "sorus/core/error.h"
#include "sorus/cuda/kernels/fault_slot.h"

namespace sorus::cuda {

class Stream;

// One stream's checks that are still under way.
class FaultLog {
 public:
  using Explain = std::function<Error(int64_t value, int64_t position)>;

  // `state` is zeroed device memory.
  FaultLog(Stream& stream, FaultState* state);

  // For the kernel that is launched next. `explain` will see the present place as `here()`.
  FaultSlot open_check(Explain explain);
  // On the device: not zero from a fault until it is raised.
  const uint32_t* halt_flag() const;

  // To be read before a wait for the stream, and passed to `settle` after it.
  uint64_t last_ticket();
  void settle(uint64_t ticket);
  // Throws the fault, if the card has reported one.
  void raise();

 private:
  struct Check {
    Explain explain;
    Place place;
  };

  Stream& stream_;
  FaultState* state_;
  FaultReport* report_;
  FaultReport* report_on_device_;
  std::mutex mutex_;
  std::vector<Check> checks_;  // a ring, by ticket
  uint64_t issued_ = 0;
  uint64_t settled_ = 0;
};

}  // namespace sorus::cuda
