#pragma once

#include <cstdint>
#include <type_traits>

#include "sorus/ops/element_math.h"

namespace sorus::cpu {

// Computes `count` results from contiguous inputs. The output may be one of the inputs.
using BlockLoop = void (*)(void* out, const void* const* inputs, int64_t count);

// Reduces `rows` rows, `stride` apart, of `columns` elements each, to one row. There is at least
// one row.
template <class T>
using ReduceLoop = void (*)(T* out, const T* in, int64_t rows, int64_t columns, int64_t stride);

// Static, so that each instruction set keeps its own copy.
template <class Function, class T>
static void block_loop(void* out, const void* const* inputs, int64_t count) {
  const auto* last = static_cast<const T*>(inputs[Function::kArity - 1]);
  const auto* before =
      static_cast<const T*>(inputs[Function::kArity > 1 ? Function::kArity - 2 : 0]);
  const auto* condition = static_cast<const uint8_t*>(inputs[0]);
  const auto result = [=](int64_t i) {
    if constexpr (Function::kArity == 1) {
      return Function::apply(last[i]);
    } else if constexpr (Function::kArity == 2) {
      return Function::apply(before[i], last[i]);
    } else {
      return Function::apply(condition[i] != 0, before[i], last[i]);
    }
  };
  auto* results = static_cast<decltype(result(0))*>(out);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) results[i] = result(i);
}

}  // namespace sorus::cpu
