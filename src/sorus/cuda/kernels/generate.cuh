#pragma once

// Tensors whose elements follow from their positions.

#include "sorus/backend/uniform.h"
#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/generate.h"

namespace sorus::cuda {

template <class T>
using Sixteen = Pack<T, 16 / sizeof(T)>;

// make(n) gives the nth 16 bytes.
template <class T, class Make>
SORUS_INLINE void generate(const GenerateArguments& a, const Make& make) {
  constexpr int kWidth = 16 / sizeof(T);
  for_each_item((a.count + kWidth - 1) / kWidth, [&](int64_t number) {
    const Sixteen<T> pack = make(number);
    T* out = static_cast<T*>(a.out) + number * kWidth;
    const int64_t room = a.count - number * kWidth;
    if (room >= kWidth) return store(out, pack);
    SORUS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      if (lane < room) out[lane] = pack[lane];
    }
  });
}

SORUS_INLINE void iota(const GenerateArguments& a) {
  generate<int64_t>(a, [](int64_t n) { return Sixteen<int64_t>{{2 * n, 2 * n + 1}}; });
}

template <class T>
SORUS_INLINE void random_uniform(const GenerateArguments& a) {
  generate<T>(a, [&](int64_t number) {
    constexpr int kWordsEach = sizeof(T) / 4;
    const Philox::Block block = a.generator.block(number);
    Sixteen<T> pack;
    SORUS_UNROLL
    for (int lane = 0; lane < 4 / kWordsEach; ++lane) {
      pack[lane] = backend::uniform_from<T>(block.word + lane * kWordsEach);
    }
    return pack;
  });
}

}  // namespace sorus::cuda
