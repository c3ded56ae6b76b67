#pragma once

// What oneDNN does for us. It returns false if it has done nothing: in the portable build always,
// and otherwise where it has no fast way.

#include "sorus/cpu/simd.h"
#include "sorus/ops/matmul.h"

namespace sorus::cpu::onednn {

bool multiply(const Product<float>& product);

// Whether the processor multiplies bfloat16 itself, with AVX-512 BF16 or AMX.
bool has_bfloat16();
// A call of prim::matmul in bfloat16 or float32, none of whose tensors is empty. It adds in
// float32.
bool matmul(const Call& call, const Tensor& result);

}  // namespace sorus::cpu::onednn
