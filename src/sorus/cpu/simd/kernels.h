#pragma once

// Each source in this folder fills in its part of the table.

#include "sorus/cpu/simd.h"

namespace sorus::cpu::SORUS_ISA {

void add_elementwise(SimdKernels& table);
void add_gemm(SimdKernels& table);
void add_neural(SimdKernels& table);
void add_recurrent(SimdKernels& table);
void add_updates(SimdKernels& table);

}  // namespace sorus::cpu::SORUS_ISA
