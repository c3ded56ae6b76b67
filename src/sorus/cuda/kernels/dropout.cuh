#pragma once

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/dropout.h"

namespace sorus::cuda {

template <class T>
void dropout(const DropoutArguments& a) {
  for_each_item((a.count + 3) / 4, [&](int64_t number) {
    const Philox::Block block = a.rule.generator.block(number);
    const auto dropped = [&](T x, int lane) {
      return convert<T>(convert<Wide<T>>(x) * a.rule.factor<Wide<T>>(block.word[lane]));
    };
    const T* in = static_cast<const T*>(a.input) + 4 * number;
    T* out = static_cast<T*>(a.output) + 4 * number;
    const int64_t room = a.count - 4 * number;
    if (a.is_aligned && room >= 4) {
      Pack<T, 4> pack = load<4>(in);
      SORUS_UNROLL
      for (int lane = 0; lane < 4; ++lane) pack[lane] = dropped(pack[lane], lane);
      return store(out, pack);
    }
    SORUS_UNROLL
    for (int lane = 0; lane < 4; ++lane) {
      if (lane < room) out[lane] = dropped(in[lane], lane);
    }
  });
}

}  // namespace sorus::cuda
