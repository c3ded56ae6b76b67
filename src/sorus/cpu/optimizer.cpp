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

UpdateRule common_rule(const prim::UpdateInputs& in, size_t i) {
  const auto decay = static_cast<float>(in.update.weight_decays[i]);
  UpdateRule rule{.parameter = in.parameter(i).data<float>(),
                  .gradient = in.gradient(i).data<float>(),
                  .rate = *in.rate(i).data<float>(),
                  .factor = *in.factor().data<float>(),
                  .gradient_scale = static_cast<float>(in.update.gradient_scale),
                  .decay = in.update.decoupled_decay ? 0 : decay,
                  .decoupled_decay = in.update.decoupled_decay ? decay : 0,
                  .epsilon = static_cast<float>(in.update.epsilon),
                  .nesterov = in.update.nesterov};
  for (size_t kind = 0; kind < in.update.state_count; ++kind)
    rule.state[kind] = in.state(kind, i).data<float>();
  return rule;
}

// Each thread takes its share of every parameter: see Note [Weights stay with their thread].
void run(void (*loop)(const UpdateRule&, int64_t, int64_t), const prim::UpdateInputs& in,
         const std::vector<UpdateRule>& rules) {
  constexpr int64_t kUnit = 256;
  int64_t total = 0;
  for (size_t i = 0; i < in.count; ++i) total += in.parameter(i).numel();
  const int64_t shares = std::clamp<int64_t>(total / kGrain, 1, thread_count());
  parallel_for(shares, 1, [&](int64_t first, int64_t last) {
    for (size_t i = 0; i < in.count; ++i) {
      const int64_t size = in.parameter(i).numel();
      const int64_t units = ceil_div(size, kUnit);
      loop(rules[i], units * first / shares * kUnit, std::min(units * last / shares * kUnit, size));
    }
  });
}

Tensors sgd_update(const Call& call) {
  const prim::UpdateInputs in(call);
  std::vector<UpdateRule> rules;
  for (size_t i = 0; i < in.count; ++i) {
    UpdateRule& rule = rules.emplace_back(common_rule(in, i));
    rule.keep[0] = rule.factor;
    rule.take[0] = static_cast<float>(1 - in.update.dampening);
    const float* mark = rule.state[1];
    if (mark == nullptr || in.parameter(i).numel() == 0) continue;
    if (rule.factor == 0) {
      rule.state[0] = nullptr;
    } else if (*mark != 0) {
      rule.keep[0] = 0;
      rule.take[0] = 1;
      fill_with_zeros(in.state(1, i));
    }
  }
  run(simd().sgd, in, rules);
  return {};
}

Tensors adam_update(const Call& call) {
  const prim::UpdateInputs in(call);
  std::vector<UpdateRule> rules;
  for (size_t i = 0; i < in.count; ++i) {
    UpdateRule& rule = rules.emplace_back(common_rule(in, i));
    for (int kind = 0; double beta : {in.update.beta1, in.update.beta2}) {
      rule.keep[kind] = static_cast<float>(beta);
      rule.take[kind++] = static_cast<float>(1 - beta);
    }
  }
  run(simd().adam, in, rules);
  return {};
}

const KernelTable kKernels{DeviceType::Cpu,
                           {
                               {prim::sgd_update, sgd_update, all_plain_floats},
                               {prim::adam_update, adam_update, all_plain_floats},
                           }};

}  // namespace
}  // namespace sorus::cpu
