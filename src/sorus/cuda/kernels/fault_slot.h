#pragma once

// See Note [The error slot].

#include <cstdint>

namespace sorus::cuda {

// In host memory that the device can write. The ticket is written last, and 0 means no fault.
struct FaultReport {
  int64_t value;
  int64_t position;
  uint64_t ticket;
};

// On the device. All zero means no fault.
struct FaultState {
  unsigned long long inverted_position;  // so that the largest is the first
  uint32_t arrivals;
  uint32_t is_halted;
};

struct FaultSlot {
  FaultReport* report;
  FaultState* state;
  uint64_t ticket;
};

}  // namespace sorus::cuda
