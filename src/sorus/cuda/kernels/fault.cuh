#pragma once

// See Note [The error slot].

#include "sorus/cuda/kernels/block.cuh"
#include "sorus/cuda/kernels/fault_slot.h"

namespace sorus::cuda {

// Any thread may note any number of bad positions.
SORUS_INLINE void note_fault(const FaultSlot& slot, int64_t position) {
  atomicMax(&slot.state->inverted_position, ~static_cast<unsigned long long>(position));
}

// Every thread of the grid calls this last. It reports the first of the noted positions, as a CPU
// would, unless an earlier kernel's fault has yet to be raised.
SORUS_INLINE void report_fault(const FaultSlot& slot, const int64_t* values) {
  if (!is_last_block(&slot.state->arrivals, gridDim.x) || threadIdx.x != 0) return;
  const unsigned long long inverted = atomicExch(&slot.state->inverted_position, 0ULL);
  if (inverted == 0 || slot.state->is_halted != 0) return;
  slot.state->is_halted = 1;
  volatile FaultReport& report = *slot.report;
  report.position = static_cast<int64_t>(~inverted);
  report.value = values[~inverted];
  __threadfence_system();
  report.ticket = slot.ticket;
}

}  // namespace sorus::cuda
