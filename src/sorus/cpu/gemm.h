#pragma once

#include "sorus/cpu/simd.h"

namespace sorus::cpu {

// On the thread pool, unless it is called from there. For float, double, int64_t and Complex128.
// `accumulate` with `scale` gives c += scale · a · b in place, and `relu` follows the bias.
template <class T>
void gemm(const Product<T>& product);

}  // namespace sorus::cpu
