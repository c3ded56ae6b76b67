// Layer norm and softmax's gradient: see kernels/rows.h.

#include "sorus/cuda/kernels/rows.h"

#include <algorithm>
#include <bit>

#include "sorus/backend/arrange.h"
#include "sorus/cuda/bands.h"
#include "sorus/cuda/runtime/launch.h"
#include "sorus/ops/layer_norm.h"
#include "sorus/ops/softmax.h"

namespace sorus::cuda {
namespace {

constexpr KernelSource kLayerNorm{"rows.cuh", "layer_norm"};
constexpr KernelSource kLayerNormGrad{"rows.cuh", "layer_norm_grad"};
constexpr KernelSource kSoftmaxGrad{"rows.cuh", "softmax_grad"};
constexpr KernelSource kSumBands{"rows.cuh", "sum_bands"};

// A call's inputs, row-major, and room for its outputs.
struct Operands {
  explicit Operands(const Call& call) {
    for (const Tensor& x : call.inputs) inputs.push_back(backend::row_major(x));
    for (const auto& [shape, dtype] : call.outputs) {
      outputs.push_back(Tensor::empty(shape, dtype, call.device));
    }
    arguments.output = outputs[0].data();
    arguments.columns = inputs[0].shape().back();
    arguments.rows = inputs[0].numel() / arguments.columns;
  }

  void* input(size_t number) const {
    return number < inputs.size() ? inputs[number].data() : nullptr;
  }

  void describe_norm(const Call& call, void* mean, void* variance) {
    arguments.mean = mean;
    arguments.variance = variance;
    arguments.epsilon = call.get<prim::LayerNorm>().epsilon;
    arguments.centres = call.get<prim::LayerNorm>().centres;
  }

  void run(const KernelSource& kernel) {
    constexpr int64_t kPacksEach = 2;
    const DType dtype = outputs[0].dtype();
    int width = pack_width(size_of(dtype));
    const auto is_packed = [&](const Tensor& x) {
      return x.shape().back() == 1 || is_aligned(x.data(), width * size_of(x.dtype()));
    };
    if (arguments.columns % width != 0 || !std::ranges::all_of(inputs, is_packed)) width = 1;
    arguments.team = static_cast<int>(std::bit_ceil<uint64_t>(
        std::min<int64_t>(ceil_div(arguments.columns, kPacksEach * width), kThreads)));
    launch(kernel, {dtype, width}, {ceil_div(arguments.rows * arguments.team, kThreads)},
           arguments);
  }

  Tensors inputs;
  Tensors outputs;
  RowArguments arguments{};
};

Tensors layer_norm(const Call& call) {
  Operands operands(call);
  operands.arguments.input = operands.input(0);
  operands.arguments.gamma = operands.input(1);
  operands.arguments.beta = operands.input(2);
  operands.describe_norm(call, operands.outputs[1].data(), operands.outputs[2].data());
  operands.run(kLayerNorm);
  return operands.outputs;
}

void sum_for_parameters(const RowArguments& norm, const Tensors& outputs) {
  constexpr int64_t kFewestRows = 64;
  constexpr int64_t kEnoughBlocks = 1024;
  const int64_t blocks = ceil_div(norm.columns, kWarp);
  const int64_t bands = std::min(ceil_div(norm.rows, kFewestRows), ceil_div(kEnoughBlocks, blocks));
  const DType wide = outputs[1].dtype();
  const Tensor partial = Tensor::empty({bands, norm.columns, 2}, wide, outputs[1].device());
  const ParameterSumArguments arguments{norm, partial.data(), bands, outputs[1].data(),
                                        outputs[2].data()};
  launch(kSumBands, {outputs[0].dtype()}, {blocks, bands}, arguments);
  launch(kAddBands, {wide}, {blocks}, arguments);
}

Tensors layer_norm_grad(const Call& call) {
  Operands operands(call);
  operands.arguments.gradient = operands.input(0);
  operands.arguments.input = operands.input(1);
  operands.arguments.gamma = operands.input(4);
  operands.describe_norm(call, operands.input(2), operands.input(3));
  operands.run(kLayerNormGrad);
  if (operands.outputs.size() > 1) sum_for_parameters(operands.arguments, operands.outputs);
  return operands.outputs;
}

Tensors softmax_grad(const Call& call) {
  Operands operands(call);
  operands.arguments.gradient = operands.input(0);
  operands.arguments.input = operands.input(1);
  operands.run(kSoftmaxGrad);
  return operands.outputs;
}

// A row gets at most one block. A few huge ones go to the decomposition, whose steps use the whole
// card.
bool supports_rows(const Call& call) {
  constexpr int64_t kHugeRow = 1 << 15;
  constexpr int64_t kFewRows = 64;
  const Tensor& x = call.inputs[0];
  if (x.numel() == 0) return false;
  return x.shape().back() <= kHugeRow || x.numel() >= kFewRows * x.shape().back();
}

const KernelTable kRowsKernels{DeviceType::Gpu,
                               {
                                   {prim::layer_norm, layer_norm, supports_rows},
                                   {prim::layer_norm_grad, layer_norm_grad, supports_rows},
                                   {prim::softmax_grad, softmax_grad, supports_rows},
                               }};

}  // namespace
}  // namespace sorus::cuda
