#include "sorus/cpu/loop.h"

#include <cstring>
#include <utility>

#include "sorus/cpu/block_reader.h"
#include "sorus/cpu/parallel.h"
#include "sorus/cpu/simd.h"

namespace sorus::cpu {
namespace {

// Handles a copy of 32-bit elements whose source runs along another axis than its target.
bool copy_transposed(const Tensor& to, const Tensor& from, LoopPlan plan) {
  auto& axes = plan.axes;
  if (to.dtype() != from.dtype() || size_of(to.dtype()) != 4 || axes.back().strides[0] != 1)
    return false;
  const auto* found = std::find_if(axes.begin(), axes.end() - 1,
                                   [](const auto& axis) { return axis.strides[1] == 1; });
  if (found == axes.end() - 1) return false;

  const LoopPlan::Axis across = *found;
  const LoopPlan::Axis along = axes.back();
  axes.erase(found - axes.begin());
  axes.pop_back();
  constexpr int64_t kTile = 64;
  const int64_t across_tiles = ceil_div(across.size, kTile);
  const int64_t tiles = across_tiles * ceil_div(along.size, kTile);
  const int64_t count = to.numel() / (across.size * along.size) * tiles;
  parallel_for(count, grain_for(to.numel() / count), [&](int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t i = item % tiles % across_tiles * kTile;
      const int64_t j = item % tiles / across_tiles * kTile;
      float* out = to.data<float>() + plan.offset(0, item / tiles, axes.size());
      const float* in = from.data<float>() + plan.offset(1, item / tiles, axes.size());
      simd().transpose(out + i * across.strides[0] + j, across.strides[0],
                       in + j * along.strides[1] + i, along.strides[1],
                       std::min(kTile, along.size - j), std::min(kTile, across.size - i), nullptr);
    }
  });
  return true;
}

void copy_elements(const Tensor& to, const Tensor& from) {
  const LoopPlan plan(to, {&from, 1});
  const LoopPlan::Axis& inner = plan.axes.back();
  if (plan.axes.size() > 1 && inner.strides[1] > 1 && copy_transposed(to, from, plan)) return;

  const ConvertLoop convert = convert_loop(to.dtype(), from.dtype());
  const int64_t to_size = size_of(to.dtype());
  const int64_t from_size = size_of(from.dtype());
  const bool is_dense = to.is_dense();
  parallel_for(to.numel(), kGrain, [&](int64_t first, int64_t last) {
    plan.for_each_run(1, first, last - first, [&](int64_t offset, int64_t done, int64_t count) {
      const int64_t place =
          is_dense ? first + done : plan.offset(0, first + done, plan.axes.size());
      convert(to.data() + place * to_size, inner.strides[0], from.data() + offset * from_size,
              inner.strides[1], count);
    });
  });
}

void zero_elements(const Tensor& dense) {
  const int64_t size = size_of(dense.dtype());
  parallel_for(dense.numel(), kGrain, [&](int64_t first, int64_t last) {
    std::memset(dense.data() + first * size, 0, (last - first) * size);
  });
}

const MoversFor kMovers{DeviceType::Cpu, {copy_elements, zero_elements}};

// Handles a small call whose operands are all as the loop wants them, for which planning would take
// longer than computing.
bool map_directly(BlockLoop loop, const Tensor& output, TensorSpan inputs,
                  const std::array<DType, LoopPlan::kMostOperands>& dtypes) {
  if (output.numel() > kGrain || !output.is_contiguous() || output.dtype() != dtypes[0])
    return false;
  const void* data[LoopPlan::kMostOperands - 1];
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    if (!x.is_contiguous() || x.numel() != output.numel() || x.dtype() != dtypes[i + 1])
      return false;
    data[i] = x.data();
  }
  loop(output.data(), data, output.numel());
  return true;
}

}  // namespace

void map_blocks(BlockLoop loop, const Tensor& output, TensorSpan inputs,
                const std::array<DType, LoopPlan::kMostOperands>& dtypes) {
  if (output.numel() == 0 || map_directly(loop, output, inputs, dtypes)) return;
  const LoopPlan plan(output, inputs);
  const int64_t size = size_of(output.dtype());
  const int64_t block = kBlockBytes / size_of(dtypes[inputs.size()]);
  // A long row ends a block, so that a strided input can be read where it lies.
  const int64_t row = plan.axes.back().size >= block / 4 ? plan.axes.back().size : output.numel();
  const ConvertLoop store =
      output.dtype() == dtypes[0] ? nullptr : convert_loop(output.dtype(), dtypes[0]);

  parallel_for(output.numel(), kGrain, [&](int64_t first, int64_t last) {
    BlockReader readers[LoopPlan::kMostOperands - 1];
    const void* blocks[LoopPlan::kMostOperands - 1];
    alignas(64) std::byte results[kBlockBytes];
    for (size_t i = 0; i < inputs.size(); ++i)
      readers[i].open(plan, i + 1, inputs[i], dtypes[i + 1]);
    while (first < last) {
      const int64_t count = std::min({block, last - first, row - first % row});
      for (size_t i = 0; i < inputs.size(); ++i) blocks[i] = readers[i].read(first, count);
      std::byte* out = output.data() + first * size;
      loop(store ? results : out, blocks, count);
      if (store) store(out, 1, results, 1, count);
      first += count;
    }
  });
}

}  // namespace sorus::cpu
