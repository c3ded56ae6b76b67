#pragma once

#include <cstdint>

#include "sorus/backend/update_rule.h"

namespace sorus::cuda {

// A float32 from the host, or at an address on the device.
struct Factor {
  const float* address;
  float value;

  SORUS_INLINE float read() const { return address != nullptr ? *address : value; }
};

// The parameters are listed in the arguments, not in device memory. Gradients have new addresses
// in each step, so a table would need an upload for each, which costs more than the three further
// launches that 200 parameters need.
template <class Real>
struct UpdateArguments {
  static constexpr int64_t kElementsPerBlock = 2048;

  // All of one dtype, and row-major. State that is not kept is null.
  struct Entry {
    void* parameter;
    const void* gradient;
    void* state[3];
    int64_t size;
    const float* rate_address;  // with `rate`, a Factor without its padding
    float rate;
    Real decay;
  };
  static constexpr int kMostEntries = (4096 - 144) / (sizeof(Entry) + sizeof(uint32_t));

  backend::UpdateRule<Real> rule;
  Factor factor;
  Factor epsilon_factor;
  const uint32_t* halt_flag;
  uint32_t* counters;  // one for each entry
  int count;
  uint32_t first_block[kMostEntries + 1];  // ends with the number of blocks
  Entry entries[kMostEntries];
};

}  // namespace sorus::cuda
