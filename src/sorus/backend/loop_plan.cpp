#include "sorus/backend/loop_plan.h"

namespace sorus::backend {
namespace {

bool is_flat_or_single(const Tensor& x, const Tensor& output) {
  return x.is_contiguous() && (x.numel() == output.numel() || x.numel() == 1);
}

}  // namespace

LoopPlan::LoopPlan(const Tensor& output, TensorSpan inputs) {
  if (output.is_contiguous() &&
      std::ranges::all_of(inputs, [&](const Tensor& x) { return is_flat_or_single(x, output); })) {
    Axis only{output.numel(), {1}};
    for (size_t i = 0; i < inputs.size(); ++i)
      only.strides[i + 1] = inputs[i].numel() == output.numel();
    axes.push_back(only);
    return;
  }
  for (int64_t index : stride_order(output.shape(), output.strides())) {
    Axis axis{output.size(index), {output.strides()[index]}};
    if (axis.size == 1) continue;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t own = index - static_cast<int64_t>(output.rank() - inputs[i].rank());
      if (own >= 0 && inputs[i].size(own) > 1) axis.strides[i + 1] = inputs[i].strides()[own];
    }
    bool continues = !axes.empty();
    for (size_t i = 0; i < kMostOperands && continues; ++i) {
      continues = axes.back().strides[i] == axis.strides[i] * axis.size;
    }
    if (continues) {
      axes.back() = {axes.back().size * axis.size, axis.strides};
    } else {
      axes.push_back(axis);
    }
  }
}

}  // namespace sorus::backend
