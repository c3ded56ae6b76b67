#pragma once

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/bias.h"

namespace sorus::cuda {

template <class T, int kWidth>
void add_bias(const BiasArguments& arguments) {
  for_each_item(arguments.packs, [&](int64_t pack) {
    T* address = static_cast<T*>(arguments.rows) + pack * kWidth;
    const int64_t column = arguments.packs_in_row.peel(pack) * kWidth;
    const auto bias = load<kWidth>(static_cast<const T*>(arguments.bias) + column);
    auto values = load<kWidth>(address);
    SORUS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      values[i] = convert<T>(convert<Wide<T>>(values[i]) + convert<Wide<T>>(bias[i]));
    }
    store(address, values);
  });
}

}  // namespace sorus::cuda
