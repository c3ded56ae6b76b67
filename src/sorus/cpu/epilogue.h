#pragma once

#include "sorus/backend/image.h"
#include "sorus/cpu/image_simd.h"
#include "sorus/graph/fused_images.h"

namespace sorus::cpu {

// The `Finish` that a graph's epilogue asks for, with the tensors that it points into.
struct Finisher {
  Finisher(const graph::Epilogue& epilogue, TensorSpan inputs) {
    const TensorSpan own = inputs.last(epilogue.inputs());
    if (epilogue.scales) {
      finish.scale = (scale = backend::row_major(own[0])).data<float>();
      finish.shift = (shift = backend::row_major(own[1])).data<float>();
    }
    if (epilogue.adds) {
      finish.addend = (addend = backend::channels_last(own.back(), DType::Float32)).data<float>();
    }
    if (epilogue.activation != graph::Activation::None) finish.lowest = 0;
    if (epilogue.activation == graph::Activation::Relu6) finish.highest = 6;
  }

  Tensor scale, shift, addend;
  Finish finish;
};

// For a `Kernel::supports`.
inline bool fills_float32(const Call& call) {
  return gives_float32(call) && call.inputs[0].numel() > 0;
}

}  // namespace sorus::cpu
