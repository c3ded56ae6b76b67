#include "sorus/ops/gelu.h"

#include "sorus/ops/binary.h"
#include "sorus/ops/element_math.h"
#include "sorus/ops/elementwise_rules.h"
#include "sorus/ops/unary.h"

namespace sorus::prim {
namespace {

using Arg = const Tensor&;

Tensor d_gelu(Arg g, Arg x) { return apply_one(gelu_grad, {g, x}); }
Tensor d_tanh_gelu(Arg g, Arg x) { return apply_one(tanh_gelu_grad, {g, x}); }

Tensor gelu_curvature(Arg x) { return ops::exp(x * x * -0.5) * (2 - x * x) * math::kNormalPeak; }

// Of x · sigmoid(u), where u is a cubic in x.
Tensor tanh_gelu_curvature(Arg x) {
  const Tensor cubic = x * x * math::kGeluCubic;
  const Tensor s = ops::sigmoid(x * (cubic + math::kGeluLinear));
  const Tensor slope = cubic * 3 + math::kGeluLinear;
  return s * (1 - s) * (slope * (2 + x * slope * (1 - s * 2)) + cubic * 6);
}

template <UnaryRule kSlope, Tensor (*kCurvature)(Arg)>
Tensor d_grad(Arg g, TensorSpan x, size_t input) {
  if (input == 0) return kSlope(g, x[1]);
  return ops::widen(g) * x[0] * kCurvature(ops::widen(x[1]));
}

}  // namespace

constinit const Primitive gelu = unary<Saves::Inputs, d_gelu>("gelu", like_input<kFloats>);
constinit const Primitive tanh_gelu =
    unary<Saves::Inputs, d_tanh_gelu>("tanh_gelu", like_input<kFloats>);
constinit const Primitive gelu_grad =
    elementwise("gelu_grad", broadcast_rule<kFloats>, kDerivative<d_grad<d_gelu, gelu_curvature>>);
constinit const Primitive tanh_gelu_grad =
    elementwise("tanh_gelu_grad", broadcast_rule<kFloats>,
                kDerivative<d_grad<d_tanh_gelu, tanh_gelu_curvature>>);

}  // namespace sorus::prim

namespace sorus::ops {

Tensor gelu(const Tensor& x) { return analytic(prim::gelu, x); }
Tensor tanh_gelu(const Tensor& x) { return analytic(prim::tanh_gelu, x); }

}  // namespace sorus::ops
