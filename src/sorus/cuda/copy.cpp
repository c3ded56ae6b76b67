// The GPU's `Movers`, on which the kernels of backend/movement.cpp run.

#include <algorithm>

#include "sorus/backend/arrange.h"
#include "sorus/backend/loop_plan.h"
#include "sorus/cuda/kernels/map.h"
#include "sorus/cuda/load/library.h"
#include "sorus/cuda/map.h"
#include "sorus/cuda/runtime/failure.h"
#include "sorus/cuda/runtime/gpu.h"
#include "sorus/cuda/runtime/launch.h"
#include "sorus/cuda/runtime/recording.h"

namespace sorus::cuda {
namespace {

constexpr KernelSource kTranspose{"map.cuh", "transpose"};

// Dtypes of one size share the kernels that only move them.
DType carrier(DType dtype) {
  switch (size_of(dtype)) {
    case 1:
      return DType::UInt8;
    case 2:
      return DType::UInt16;
    case 4:
      return DType::UInt32;
    case 8:
      return DType::UInt64;
    default:
      return dtype;
  }
}

// Handles a copy whose source runs along another axis than its target, unless either is so short
// that its tiles would be mostly empty.
bool copy_transposed(const Tensor& to, const Tensor& from) {
  constexpr int64_t kTile = TransposeArguments::kTile;
  auto axes = backend::LoopPlan(to, {&from, 1}).axes;
  const auto rows = axes.back();
  axes.pop_back();
  const auto* found =
      std::ranges::find_if(axes, [](const auto& axis) { return axis.strides[1] == 1; });
  if (found == axes.end() || rows.strides[0] != 1 || rows.strides[1] == 0 ||
      std::min(rows.size, found->size) < kTile / 4 ||
      axes.size() - 1 > TransposeArguments::kMostAxes) {
    return false;
  }
  const auto columns = *found;
  axes.erase(found - axes.begin());

  TransposeArguments arguments{.to = to.data(),
                               .from = from.data(),
                               .rows = rows.size,
                               .columns = columns.size,
                               .to_stride = columns.strides[0],
                               .from_stride = rows.strides[1],
                               .row_tiles = Divider::by(ceil_div(rows.size, kTile)),
                               .column_tiles = Divider::by(ceil_div(columns.size, kTile))};
  int64_t tiles = arguments.row_tiles.divisor * arguments.column_tiles.divisor;
  for (size_t i = axes.size(); i-- > 0; tiles *= axes[i].size) {
    arguments.outer[arguments.rank++] = {Divider::by(axes[i].size), axes[i].strides[0],
                                         axes[i].strides[1]};
  }
  launch(kTranspose, {carrier(to.dtype())}, {tiles}, arguments);
  return true;
}

void copy_elements(const Tensor& to, const Tensor& from) {
  const bool converts = to.dtype() != from.dtype();
  if (!converts && !from.device().is_cpu() && copy_transposed(to, from)) return;
  const DType out = converts ? to.dtype() : carrier(to.dtype());
  map({"Unchanged", out, out, converts ? from.dtype() : out}, to, {&from, 1});
}

void zero_elements(const Tensor& dense) {
  queue(Gpu::current(), [&](api::Stream stream) {
    check(driver().cuMemsetD8Async(api::address_of(dense.data()), 0, dense.nbytes(), stream),
          "clear memory");
  });
}

const backend::MoversFor kMovers{DeviceType::Gpu, {copy_elements, zero_elements}};

}  // namespace
}  // namespace sorus::cuda
