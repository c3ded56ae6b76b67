#pragma once

#include "sorus/core/tensor.h"
#include "sorus/cuda/kernels/scan.h"
#include "sorus/cuda/runtime/launch.h"

namespace sorus::cuda {

// Turns each row of an int64 matrix of counts, one for each tile of some input, into the places
// where the tiles' results start. `totals` gets each row's sum.
inline void counts_to_starts(const Tensor& counts, int64_t* totals = nullptr) {
  static constexpr KernelSource kPrefixSums{"scan.cuh", "prefix_sums"};
  launch(kPrefixSums, {}, {counts.size(0)},
         ScanArguments{counts.data<int64_t>(), counts.size(1), totals});
}

}  // namespace sorus::cuda
