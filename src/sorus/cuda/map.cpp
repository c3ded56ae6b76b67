#include "sorus/cuda/map.h"

#include <algorithm>
#include <cstring>

#include "sorus/backend/loop_plan.h"
#include "sorus/cuda/kernels/map.h"
#include "sorus/cuda/runtime/launch.h"

namespace sorus::cuda {
namespace {

using backend::LoopPlan;

constexpr KernelSource kMap{"map.cuh", "map"};

// Below this, an odd length is not worth a second launch for its last few elements.
constexpr int64_t kLeastWithTail = 1 << 16;

class Walk {
 public:
  Walk(const MapKernel& kernel, const Tensor& output, TensorSpan inputs)
      : kernel_(kernel), axes_(LoopPlan(output, inputs).axes), count_(1 + inputs.size()) {
    for (size_t i = 0; i < count_; ++i) {
      const Tensor& x = i == 0 ? output : inputs[i - 1];
      sizes_[i] = size_of(x.dtype());
      if (x.device().is_cpu()) {
        std::memcpy(operands_[i].constant, x.data(), sizes_[i]);
        for (LoopPlan::Axis& axis : axes_) axis.strides[i] = 0;
      } else {
        operands_[i].data = x.data();
      }
    }
  }

  void run() {
    if (axes_.size() > MapArguments::kMostAxes) return run_slices();
    LoopPlan::Axis& inner = axes_.back();
    const int width = pack_width(*std::max_element(sizes_.begin(), sizes_.begin() + count_));
    const int64_t tail = inner.size % width;
    const bool may_have_tail = axes_.size() == 1 && inner.size >= kLeastWithTail;
    if (!lies_in_packs(width) || (tail > 0 && !may_have_tail)) return launch_with(1);
    inner.size -= tail;
    launch_with(width);
    if (tail == 0) return;
    advance(inner, inner.size);
    inner.size = tail;
    launch_with(1);
  }

 private:
  bool lies_in_packs(int width) const {
    for (size_t i = 0; i < count_; ++i) {
      const int64_t stride = axes_.back().strides[i];
      if (stride == 0 && i > 0) continue;
      if (stride != 1 || !is_aligned(operands_[i].data, width * sizes_[i])) return false;
      for (size_t axis = 0; axis + 1 < axes_.size(); ++axis) {
        if (axes_[axis].strides[i] % width != 0) return false;
      }
    }
    return true;
  }

  void advance(const LoopPlan::Axis& axis, int64_t steps) {
    for (size_t i = 0; i < count_; ++i) {
      operands_[i].data =
          static_cast<std::byte*>(operands_[i].data) + steps * axis.strides[i] * sizes_[i];
    }
  }

  // With more axes than a launch holds, the host loops over the shortest of the outer ones.
  void run_slices() const {
    const auto* shortest =
        std::min_element(axes_.begin(), axes_.end() - 1,
                         [](const auto& a, const auto& b) { return a.size < b.size; });
    for (int64_t position = 0; position < shortest->size; ++position) {
      Walk slice = *this;
      slice.axes_.erase(shortest - axes_.begin());
      slice.advance(*shortest, position);
      slice.run();
    }
  }

  void launch_with(int width) const {
    MapArguments arguments{.packs = 1, .rank = static_cast<int>(axes_.size())};
    std::ranges::copy(operands_, arguments.operands);
    for (int k = 0; k < arguments.rank; ++k) {
      const LoopPlan::Axis& axis = axes_[arguments.rank - 1 - k];
      const int64_t step = k == 0 ? width : 1;
      arguments.packs *= axis.size / step;
      if (k + 1 < arguments.rank) arguments.axes[k].size = Divider::by(axis.size / step);
      for (size_t i = 0; i < count_; ++i) arguments.axes[k].strides[i] = axis.strides[i] * step;
    }
    launch(kMap, {kernel_.function, kernel_.computed, kernel_.out, kernel_.in, width},
           {ceil_div(arguments.packs, kThreads * packs_per_thread(width))}, arguments);
  }

  const MapKernel& kernel_;
  decltype(LoopPlan::axes) axes_;
  size_t count_;
  std::array<int64_t, MapArguments::kMostOperands> sizes_{};
  std::array<MapArguments::Operand, MapArguments::kMostOperands> operands_{};
};

}  // namespace

void map(const MapKernel& kernel, const Tensor& output, TensorSpan inputs) {
  if (output.numel() > 0) Walk(kernel, output, inputs).run();
}

}  // namespace sorus::cuda
