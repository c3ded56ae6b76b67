#pragma once

// What oneDNN does for us. It returns false if it has done nothing: in the portable build always,
// and otherwise where it has no fast way.

#include "sorus/cpu/simd.h"

namespace sorus::cpu::onednn {

bool multiply(const Product<float>& product);

}  // namespace sorus::cpu::onednn
