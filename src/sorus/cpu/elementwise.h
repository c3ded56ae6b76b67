#pragma once

#include "sorus/core/primitive.h"
#include "sorus/cpu/block_loop.h"

namespace sorus::cpu {

struct ElementLoop {
  BlockLoop loop;
  DType result;
};

// Takes the dtype that the inputs are computed in.
using LoopChooser = ElementLoop (*)(DType);

// Null unless the primitive is element-wise.
LoopChooser loop_chooser(const Primitive& primitive);

}  // namespace sorus::cpu
