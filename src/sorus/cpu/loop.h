#pragma once

// Loops over strided tensors: copies between any dtypes and layouts, and the driver that
// lets one contiguous loop per function serve them all.

#include <array>
#include <cstdint>

#include "sorus/backend/arrange.h"
#include "sorus/backend/loop_plan.h"
#include "sorus/cpu/block_loop.h"

namespace sorus::cpu {

using namespace backend;  // NOLINT(google-build-using-namespace)

// Copies `count` elements, converting their dtype. Strides are in elements.
using ConvertLoop = void (*)(void* to, int64_t to_stride, const void* from, int64_t from_stride,
                             int64_t count);
ConvertLoop convert_loop(DType to, DType from);

// Runs `loop` over a dense output. It sees operand i in `dtypes[i]`; operands that are strided or
// of another dtype pass through buffers that fit the cache.
void map_blocks(BlockLoop loop, const Tensor& output, TensorSpan inputs,
                const std::array<DType, LoopPlan::kMostOperands>& dtypes);

}  // namespace sorus::cpu
