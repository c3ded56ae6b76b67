#pragma once

// The arithmetic of ops::Sgd and ops::Adam. V is a number or a SIMD vector. GPU kernels share this
// file.

#include <limits>

#include "sorus/core/inline.h"
#include "sorus/ops/element_math.h"

namespace sorus::backend {

template <class Real>
struct UpdateRule {
  Real gradient_scale;
  Real keep[2];  // the share of each state that stays
  Real take[2];  // the share of the gradient that it takes in
  Real epsilon;
  bool nesterov;
  bool decoupled_decay;
  // The caller sets these for each parameter.
  Real rate;
  Real factor;
  Real decay;

  // From a prim::Update, whose fields for the other optimizer are 0.
  template <class Update>
  static UpdateRule of(const Update& update) {
    return {.gradient_scale = Real(update.gradient_scale),
            .keep = {Real(update.beta1), Real(update.beta2)},
            .take = {Real(1 - update.beta1 - update.dampening), Real(1 - update.beta2)},
            .epsilon = Real(update.epsilon),
            .nesterov = update.nesterov,
            .decoupled_decay = update.decoupled_decay};
  }

  // For SGD, once the factor is set.
  SORUS_INLINE void set_momentum(bool is_first_step) {
    keep[0] = is_first_step ? 0 : factor;
    if (is_first_step) take[0] = 1;
  }

  template <class V>
  SORUS_INLINE V effective_gradient(V gradient, V w) const {
    const V g = gradient * gradient_scale;
    return decay == 0 || decoupled_decay ? g : g + w * decay;
  }

  // The state of a dead unit would decay to a subnormal and stay there, which is very slow on Intel
  // processors.
  template <class V>
  SORUS_INLINE V blended(int kind, V state, V value) const {
    using math::magnitude, math::select;
    constexpr Real kSmallest = std::numeric_limits<Real>::min();
    state = state * keep[kind] + value * take[kind];
    return select(magnitude(state) < V(kSmallest), V(0), state);
  }

  template <class V>
  SORUS_INLINE V momentum_direction(V g, V velocity) const {
    return nesterov ? g + velocity * factor : velocity;
  }

  template <class V>
  SORUS_INLINE V adam_direction(V g, V w, V mean, V square) const {
    using std::sqrt;
    if (nesterov) mean = mean * keep[0] + g * take[0];
    const V direction = mean * factor / (sqrt(square) + epsilon);
    return decay != 0 && decoupled_decay ? direction + w * decay : direction;
  }
};

}  // namespace sorus::backend
