#include "sorus/ops/random.h"

#include <algorithm>
#include <array>

#include "sorus/backend/uniform.h"
#include "sorus/core/element.h"
#include "sorus/cpu/parallel.h"
#include "sorus/cpu/simd.h"

namespace sorus::cpu {
namespace {

Tensors next_key(const Call& call) {
  auto* state = call.inputs[0].data<uint64_t>();
  const Tensor key = Tensor::empty({2}, DType::UInt64);
  std::copy_n(state, 2, key.data<uint64_t>());
  ++state[1];
  return {key};
}

template <class T>
void draw(T* out, int64_t count, Philox generator) {
  constexpr int64_t kBlocks = 256;
  constexpr int64_t kWordsEach = sizeof(T) / 4;
  constexpr int64_t kBatch = 4 * kBlocks / kWordsEach;
  parallel_for(ceil_div(count, kBatch), grain_for(4 * kBatch), [&](int64_t first, int64_t last) {
    std::array<uint32_t, 4 * kBlocks> words;
    for (int64_t batch = first; batch < last; ++batch) {
      const int64_t size = std::min(kBatch, count - batch * kBatch);
      simd().philox(words.data(), generator, batch * kBlocks, ceil_div(size * kWordsEach, 4));
#pragma omp simd
      for (int64_t i = 0; i < size; ++i)
        out[batch * kBatch + i] = backend::uniform_from<T>(words.data() + i * kWordsEach);
    }
  });
}

Tensors random_uniform(const Call& call) {
  const uint64_t* key = call.inputs[0].data<uint64_t>();
  const Tensor result = Tensor::empty(call.outputs[0].shape, call.outputs[0].dtype);
  visit_among<float, double, uint64_t>(
      result.dtype(), [&]<class T>() { draw(result.data<T>(), result.numel(), {key[0], key[1]}); });
  return {result};
}

const KernelTable kKernels{DeviceType::Cpu,
                           {{prim::next_key, next_key}, {prim::random_uniform, random_uniform}}};

}  // namespace
}  // namespace sorus::cpu
