#include "sorus/ops/unary.h"

#include <limits>
#include <numbers>

#include "sorus/ops/binary.h"
#include "sorus/ops/copy.h"
#include "sorus/ops/creation.h"
#include "sorus/ops/elementwise_rules.h"

namespace sorus::prim {
namespace {

template <Domain kDomain>
void real_result(Call& call) {
  like_input<kDomain>(call);
  call.outputs[0].dtype = real_dtype(call.outputs[0].dtype);
}

using Arg = const Tensor&;

Tensor d_neg(Arg g, Arg) { return ops::neg(g); }
Tensor d_abs(Arg g, Arg x) { return g * ops::conj(ops::sign(x)); }
Tensor d_exp(Arg g, Arg y) { return g * y; }
Tensor d_expm1(Arg g, Arg x) { return g * ops::exp(x); }
Tensor d_log(Arg g, Arg x) { return g / x; }
Tensor d_log1p(Arg g, Arg x) { return g / (x + 1); }
Tensor d_sqrt(Arg g, Arg y) { return g / (y + y); }
Tensor d_sin(Arg g, Arg x) { return g * ops::cos(x); }
Tensor d_cos(Arg g, Arg x) { return ops::neg(g * ops::sin(x)); }
Tensor d_tanh(Arg g, Arg y) { return g * (1 - y * y); }
Tensor d_erf(Arg g, Arg x) {
  return g * ops::exp(ops::neg(x * x)) * (2 * std::numbers::inv_sqrtpi);
}
Tensor d_sigmoid(Arg g, Arg y) { return g * y * (1 - y); }
Tensor d_relu(Arg g, Arg y) { return apply_one(keep_where_positive, {g, y}); }
Tensor d_relu6(Arg g, Arg x) { return apply_one(relu6_grad, {g, x}); }
Tensor d_imag(Arg g, Arg) { return g * Scalar(0, -1); }
Tensor d_conj(Arg g, Arg) { return ops::conj(g); }

constexpr Domain kReals{Kind::Integer, Kind::Float};

}  // namespace

constinit const Primitive neg = unary<Saves::Nothing, d_neg>("neg", like_input<kNumbers>);
constinit const Primitive abs = unary<Saves::Inputs, d_abs>("abs", real_result<kAnyDType>);
constinit const Primitive sign = unary("sign", like_input<kOrdered>);
constinit const Primitive floor = unary("floor", like_input<kFloats>);
constinit const Primitive round = unary("round", like_input<kFloats>);
constinit const Primitive exp = unary<Saves::Outputs, d_exp>("exp", like_input<kInexact>);
constinit const Primitive expm1 = unary<Saves::Inputs, d_expm1>("expm1", like_input<kFloats>);
constinit const Primitive log = unary<Saves::Inputs, d_log>("log", like_input<kInexact>);
constinit const Primitive log1p = unary<Saves::Inputs, d_log1p>("log1p", like_input<kFloats>);
constinit const Primitive sqrt = unary<Saves::Outputs, d_sqrt>("sqrt", like_input<kInexact>);
constinit const Primitive sin = unary<Saves::Inputs, d_sin>("sin", like_input<kInexact>);
constinit const Primitive cos = unary<Saves::Inputs, d_cos>("cos", like_input<kInexact>);
constinit const Primitive tanh = unary<Saves::Outputs, d_tanh>("tanh", like_input<kInexact>);
constinit const Primitive erf = unary<Saves::Inputs, d_erf>("erf", like_input<kFloats>);
constinit const Primitive sigmoid =
    unary<Saves::Outputs, d_sigmoid>("sigmoid", like_input<kFloats>);
constinit const Primitive relu = unary<Saves::Outputs, d_relu>("relu", like_input<kReals>);
constinit const Primitive relu6 = unary<Saves::Inputs, d_relu6>("relu6", like_input<kReals>);
constinit const Primitive imag = unary<Saves::Nothing, d_imag>("imag", real_result<kComplex>);
constinit const Primitive conj = unary<Saves::Nothing, d_conj>("conj", like_input<kComplex>);

}  // namespace sorus::prim

namespace sorus::ops {
namespace {

Tensor rounding(const Primitive& primitive, const Tensor& x) {
  return is_inexact(x.dtype()) ? apply_one(primitive, {x}) : copy(stop_gradient(x));
}

}  // namespace

Tensor neg(const Tensor& x) { return apply_one(prim::neg, {x}); }
Tensor abs(const Tensor& x) { return apply_one(prim::abs, {x}); }

Tensor sign(const Tensor& x) {
  if (!is_complex(x.dtype())) return apply_one(prim::sign, {x});
  const Tensor magnitude = abs(x);
  return x / where(equal(magnitude, 0), 1, magnitude);
}

Tensor floor(const Tensor& x) { return rounding(prim::floor, x); }
Tensor round(const Tensor& x) { return rounding(prim::round, x); }
Tensor ceil(const Tensor& x) { return is_inexact(x.dtype()) ? -floor(-x) : floor(x); }
Tensor trunc(const Tensor& x) { return where(less(x, 0), ceil(x), floor(x)); }
Tensor square(const Tensor& x) { return x * x; }
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor exp(const Tensor& x) { return analytic(prim::exp, x); }
Tensor expm1(const Tensor& x) { return analytic(prim::expm1, x); }
Tensor log(const Tensor& x) { return analytic(prim::log, x); }
Tensor log1p(const Tensor& x) { return analytic(prim::log1p, x); }
Tensor sqrt(const Tensor& x) { return analytic(prim::sqrt, x); }
Tensor rsqrt(const Tensor& x) { return 1 / sqrt(x); }
Tensor sin(const Tensor& x) { return analytic(prim::sin, x); }
Tensor cos(const Tensor& x) { return analytic(prim::cos, x); }
Tensor tanh(const Tensor& x) { return analytic(prim::tanh, x); }
Tensor erf(const Tensor& x) { return analytic(prim::erf, x); }
Tensor sigmoid(const Tensor& x) { return analytic(prim::sigmoid, x); }
Tensor relu(const Tensor& x) { return apply_one(prim::relu, {x}); }
Tensor relu6(const Tensor& x) { return apply_one(prim::relu6, {x}); }
Tensor real(const Tensor& x) { return cast(x, real_dtype(x.dtype())); }

Tensor imag(const Tensor& x) {
  return is_complex(x.dtype()) ? apply_one(prim::imag, {x}) : full_like(x, 0);
}

Tensor conj(const Tensor& x) { return is_complex(x.dtype()) ? apply_one(prim::conj, {x}) : x; }
Tensor logical_not(const Tensor& x) { return equal(x, false); }
Tensor isnan(const Tensor& x) { return not_equal(x, x); }

Tensor isinf(const Tensor& x) {
  if (is_complex(x.dtype())) return logical_or(isinf(real(x)), isinf(imag(x)));
  return equal(abs(x), std::numeric_limits<double>::infinity());
}

Tensor isfinite(const Tensor& x) { return equal(x - x, false); }

}  // namespace sorus::ops
