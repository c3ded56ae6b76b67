#include "sorus/ops/optimizer.h"

#include <algorithm>
#include <vector>

#include "sorus/cpu/loop.h"
#include "sorus/cpu/parallel.h"
#include "sorus/cpu/simd.h"

namespace sorus::cpu {
namespace {

bool all_plain_floats(const Call& call) {
  return std::ranges::all_of(call.inputs, [](const Tensor& x) {
    return x.dtype() == DType::Float32 && x.is_contiguous();
  });
}

std::vector<ParameterUpdate> updates_of(const prim::UpdateInputs& in) {
  std::vector<ParameterUpdate> updates(in.count,
                                       {.rule = backend::UpdateRule<float>::of(in.update)});
  for (size_t i = 0; i < in.count; ++i) {
    auto& [parameter, gradient, state, rule] = updates[i];
    parameter = in.parameter(i).data<float>();
    gradient = in.gradient(i).data<float>();
    for (size_t kind = 0; kind < in.update.state_count; ++kind) {
      state[kind] = in.state(kind, i).data<float>();
    }
    rule.rate = *in.rate(i).data<float>();
    rule.factor = *in.factor().data<float>();
    if (in.update.scales_epsilon) rule.epsilon *= *in.epsilon_factor().data<float>();
    rule.decay = static_cast<float>(in.update.weight_decays[i]);
  }
  return updates;
}

// Each thread takes its share of every parameter: see Note [Weights stay with their thread].
void run(void (*loop)(const ParameterUpdate&, int64_t, int64_t), const prim::UpdateInputs& in,
         const std::vector<ParameterUpdate>& updates) {
  constexpr int64_t kUnit = 256;
  int64_t total = 0;
  for (size_t i = 0; i < in.count; ++i) total += in.parameter(i).numel();
  const int64_t shares = std::clamp<int64_t>(total / kGrain, 1, thread_count());
  parallel_for(shares, 1, [&](int64_t first, int64_t last) {
    for (size_t i = 0; i < in.count; ++i) {
      const int64_t size = in.parameter(i).numel();
      const int64_t units = ceil_div(size, kUnit);
      loop(updates[i], units * first / shares * kUnit,
           std::min(units * last / shares * kUnit, size));
    }
  });
}

Tensors sgd_update(const Call& call) {
  const prim::UpdateInputs in(call);
  std::vector<ParameterUpdate> updates = updates_of(in);
  for (size_t i = 0; i < in.count; ++i) {
    auto& [parameter, gradient, state, rule] = updates[i];
    const bool has_marks = state[1] != nullptr && in.parameter(i).numel() > 0;
    if (has_marks && rule.factor == 0) {
      state[0] = nullptr;
      continue;
    }
    const bool is_first_step = has_marks && *state[1] != 0;
    rule.set_momentum(is_first_step);
    if (is_first_step) fill_with_zeros(in.state(1, i));
  }
  run(simd().sgd, in, updates);
  return {};
}

Tensors adam_update(const Call& call) {
  const prim::UpdateInputs in(call);
  run(simd().adam, in, updates_of(in));
  return {};
}

const KernelTable kKernels{DeviceType::Cpu,
                           {
                               {prim::sgd_update, sgd_update, all_plain_floats},
                               {prim::adam_update, adam_update, all_plain_floats},
                           }};

}  // namespace
}  // namespace sorus::cpu
