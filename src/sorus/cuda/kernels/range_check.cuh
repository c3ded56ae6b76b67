#pragma once

#include "sorus/cuda/kernels/fault.cuh"
#include "sorus/cuda/kernels/range_check.h"

namespace sorus::cuda {

SORUS_INLINE void range_check(const RangeCheckArguments& a) {
  int64_t first_bad = -1;
  for_each_item(a.count, [&](int64_t i) {
    const int64_t value = a.in[i];
    const bool is_exempt = a.has_exempt && value == a.exempt;
    const bool is_bad = !is_exempt && (value < a.lowest || value >= a.size);
    if (is_bad && first_bad < 0) first_bad = i;
    a.out[i] = is_exempt || is_bad ? a.skipped : value < 0 ? value + a.size : value;
  });
  if (first_bad >= 0) note_fault(a.slot, first_bad);
  report_fault(a.slot, a.in);
}

}  // namespace sorus::cuda
