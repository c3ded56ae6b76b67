// Optimizer steps, in one pass over memory.

#include "sorus/cpu/simd/kernels.h"
#include "sorus/cpu/simd/vec_math.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// Moves the parameter against direction(i, n, gradient, parameter).
template <class Direction>
SORUS_INLINE void descend(const UpdateRule& rule, int64_t first, int64_t last,
                          Direction direction) {
  for_each_vector(first, last, [=](int64_t i, auto n) {
    const Vec w = Vec::load(rule.parameter + i, n);
    Vec g = Vec::load(rule.gradient + i, n) * rule.gradient_scale;
    if (rule.decay != 0) g = g + w * rule.decay;
    (w - direction(i, n, g, w) * rule.rate).store(rule.parameter + i, n);
  });
}

SORUS_INLINE Vec blend_into_state(const UpdateRule& rule, int kind, int64_t i, int64_t n,
                                  Vec value) {
  Vec state = Vec::load(rule.state[kind] + i, n) * rule.keep[kind] + value * rule.take[kind];
  // The state of a dead unit would decay to a subnormal and stay there, which is very slow on Intel
  // processors.
  state = select(magnitude(state) < 0x1p-126F, 0.F, state);
  state.store(rule.state[kind] + i, n);
  return state;
}

[[gnu::flatten]] void sgd(const UpdateRule& rule, int64_t first, int64_t last) {
  if (rule.state[0] == nullptr) {
    descend(rule, first, last, [](int64_t, int64_t, Vec g, Vec) { return g; });
    return;
  }
  descend(rule, first, last, [rule](int64_t i, int64_t n, Vec g, Vec) {
    const Vec velocity = blend_into_state(rule, 0, i, n, g);
    return rule.nesterov ? g + velocity * rule.factor : velocity;
  });
}

[[gnu::flatten]] void adam(const UpdateRule& rule, int64_t first, int64_t last) {
  descend(rule, first, last, [rule](int64_t i, int64_t n, Vec g, Vec w) {
    Vec mean = blend_into_state(rule, 0, i, n, g);
    Vec square = blend_into_state(rule, 1, i, n, g * g);
    if (rule.state[2] != nullptr) {
      square = math::Maximum::apply(square, Vec::load(rule.state[2] + i, n));
      square.store(rule.state[2] + i, n);
    }
    if (rule.nesterov) mean = mean * rule.keep[0] + g * rule.take[0];
    const Vec direction = mean * rule.factor / (sqrt(square) + rule.epsilon);
    return rule.decoupled_decay != 0 ? direction + w * rule.decoupled_decay : direction;
  });
}

}  // namespace

void add_updates(SimdKernels& table) {
  table.sgd = sgd;
  table.adam = adam;
}

}  // namespace sorus::cpu::SORUS_ISA
