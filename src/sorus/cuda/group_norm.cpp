// See `GroupArguments` in kernels/rows.h.

#include "sorus/ops/group_norm.h"

#include "sorus/backend/image.h"
#include "sorus/cuda/bands.h"
#include "sorus/cuda/kernels/rows.h"
#include "sorus/cuda/runtime/launch.h"

namespace sorus::cuda {
namespace {

using backend::channels_last;
using backend::row_major;

constexpr KernelSource kGroupNorm{"group_norm.cuh", "group_norm"};
constexpr KernelSource kGroupNormGrad{"group_norm.cuh", "group_norm_grad"};

Tensors empty_outputs(const Call& call) {
  const auto& [shape, dtype] = call.outputs[0];
  return {backend::empty_channels_last(shape, dtype, call.device),
          Tensor::empty(call.outputs[1].shape, dtype, call.device),
          Tensor::empty(call.outputs[2].shape, dtype, call.device)};
}

void run(const KernelSource& kernel, const Call& call, ParameterSumArguments& all) {
  const Tensor& x = call.inputs[0];
  const auto& [groups, epsilon] = call.get<prim::GroupNorm>();
  all.norm.columns = x.size(1);
  all.norm.epsilon = epsilon;
  launch(
      kernel, {x.dtype()}, {x.size(0) * groups},
      GroupArguments{all, product(x.shape(), 2, x.rank()), static_cast<int>(x.size(1) / groups)});
}

Tensors group_norm(const Call& call) {
  const Tensor x = channels_last(call.inputs[0], call.outputs[0].dtype);
  const Tensor gamma = row_major(call.inputs[1]);
  const Tensor beta = row_major(call.inputs[2]);
  const Tensors outputs = empty_outputs(call);
  ParameterSumArguments arguments{{.output = outputs[0].data(),
                                   .input = x.data(),
                                   .gamma = gamma.data(),
                                   .beta = beta.data(),
                                   .mean = outputs[1].data(),
                                   .variance = outputs[2].data()}};
  run(kGroupNorm, call, arguments);
  return outputs;
}

Tensors group_norm_grad(const Call& call) {
  const DType dtype = call.outputs[0].dtype;
  const Tensor gradient = channels_last(call.inputs[0], dtype);
  const Tensor x = channels_last(call.inputs[1], dtype);
  const Tensor gamma = row_major(call.inputs[2]);
  const Tensor mean = row_major(call.inputs[3]);
  const Tensor variance = row_major(call.inputs[4]);
  const Tensor partial = Tensor::empty({x.size(0), x.size(1), 2}, dtype, call.device);
  const Tensors outputs = empty_outputs(call);
  ParameterSumArguments arguments{.norm = {.output = outputs[0].data(),
                                           .input = x.data(),
                                           .gradient = gradient.data(),
                                           .gamma = gamma.data(),
                                           .mean = mean.data(),
                                           .variance = variance.data()},
                                  .partial = partial.data(),
                                  .bands = x.size(0),
                                  .of_gamma = outputs[1].data(),
                                  .of_beta = outputs[2].data()};
  run(kGroupNormGrad, call, arguments);
  launch(kAddBands, {dtype}, {ceil_div(x.size(1), kWarp)}, arguments);
  return outputs;
}

// A few huge groups go to the decomposition, whose steps use the whole card.
bool supports_group_norm(const Call& call) {
  constexpr int64_t kHugeGroup = 1 << 15;
  constexpr int64_t kFewGroups = 64;
  const Tensor& x = call.inputs[0];
  const int64_t groups = call.get<prim::GroupNorm>().groups;
  const int64_t blocks = x.size(0) * groups;
  return x.numel() > 0 && x.size(1) <= groups * kThreads &&
         (blocks >= kFewGroups || x.numel() <= blocks * kHugeGroup);
}

const KernelTable kGroupNormKernels{
    DeviceType::Gpu,
    {
        {prim::group_norm, group_norm, supports_group_norm},
        {prim::group_norm_grad, group_norm_grad, supports_group_norm},
    }};

}  // namespace
}  // namespace sorus::cuda
