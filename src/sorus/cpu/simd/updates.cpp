// Optimizer steps, in one pass over memory.

#include "sorus/cpu/simd/kernels.h"
#include "sorus/cpu/simd/vec_math.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// Moves the parameter against direction(i, n, gradient, parameter).
template <class Direction>
SORUS_INLINE void descend(const ParameterUpdate& update, int64_t first, int64_t last,
                          Direction direction) {
  for_each_vector(first, last, [=](int64_t i, auto n) {
    const Vec w = Vec::load(update.parameter + i, n);
    const Vec g = update.rule.effective_gradient(Vec::load(update.gradient + i, n), w);
    (w - direction(i, n, g, w) * update.rule.rate).store(update.parameter + i, n);
  });
}

SORUS_INLINE Vec blend_into_state(const ParameterUpdate& update, int kind, int64_t i, int64_t n,
                                  Vec value) {
  const Vec state = update.rule.blended(kind, Vec::load(update.state[kind] + i, n), value);
  state.store(update.state[kind] + i, n);
  return state;
}

[[gnu::flatten]] void sgd(const ParameterUpdate& update, int64_t first, int64_t last) {
  if (update.state[0] == nullptr) {
    descend(update, first, last, [](int64_t, int64_t, Vec g, Vec) { return g; });
    return;
  }
  descend(update, first, last, [update](int64_t i, int64_t n, Vec g, Vec) {
    return update.rule.momentum_direction(g, blend_into_state(update, 0, i, n, g));
  });
}

[[gnu::flatten]] void adam(const ParameterUpdate& update, int64_t first, int64_t last) {
  descend(update, first, last, [update](int64_t i, int64_t n, Vec g, Vec w) {
    const Vec mean = blend_into_state(update, 0, i, n, g);
    Vec square = blend_into_state(update, 1, i, n, g * g);
    if (update.state[2] != nullptr) {
      square = math::Maximum::apply(square, Vec::load(update.state[2] + i, n));
      square.store(update.state[2] + i, n);
    }
    return update.rule.adam_direction(g, w, mean, square);
  });
}

}  // namespace

void add_updates(SimdKernels& table) {
  table.sgd = sgd;
  table.adam = adam;
}

}  // namespace sorus::cpu::SORUS_ISA
