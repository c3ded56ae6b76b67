#pragma once

// Which function of ops/element_math.h each element-wise primitive is, for every back end.

#include "sorus/core/element.h"
#include "sorus/core/placement.h"
#include "sorus/ops/binary.h"
#include "sorus/ops/element_math.h"
#include "sorus/ops/gelu.h"
#include "sorus/ops/higher.h"
#include "sorus/ops/higher_math.h"
#include "sorus/ops/special.h"
#include "sorus/ops/unary.h"

namespace sorus::backend {

// Each function is computed in a few types only, to which the other dtypes are converted.
constexpr DType computing_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  if (is_float(dtype)) return dtype == DType::Float64 ? dtype : DType::Float32;
  if (dtype == DType::UInt32) return DType::Int64;
  return size_of(dtype) == 8 ? dtype : DType::Int32;
}

template <class K, class F>
constexpr auto kDouble = K::template run<F, double>;
template <class K, class F>
constexpr auto kFloats = K::template run<F, float, double>;
template <class K, class F>
constexpr auto kComplex = K::template run<F, Complex128>;
template <class K, class F>
constexpr auto kInexact = K::template run<F, float, double, Complex128>;
template <class K, class F>
constexpr auto kIntegers = K::template run<F, int32_t, int64_t, uint64_t>;
template <class K, class F>
constexpr auto kOrdered = K::template run<F, float, double, int32_t, int64_t, uint64_t>;
template <class K, class F>
constexpr auto kAll = K::template run<F, float, double, int32_t, int64_t, uint64_t, Complex128>;

// `K::run<Function, Types...>` is the kernel. The shape rule admits only dtypes that one of `Types`
// computes.
template <class K, class Table = KernelTable>
Table elementwise_kernels(DeviceType device) {
  return {device,
          {
              {prim::neg, kAll<K, math::Neg>},
              {prim::abs, kAll<K, math::Abs>},
              {prim::sign, kOrdered<K, math::Sign>},
              {prim::floor, kFloats<K, math::Floor>},
              {prim::round, kFloats<K, math::Round>},
              {prim::exp, kInexact<K, math::Exp>},
              {prim::expm1, kFloats<K, math::Expm1>},
              {prim::log, kInexact<K, math::Log>},
              {prim::log1p, kFloats<K, math::Log1p>},
              {prim::sqrt, kInexact<K, math::Sqrt>},
              {prim::sin, kInexact<K, math::Sin>},
              {prim::cos, kInexact<K, math::Cos>},
              {prim::tanh, kInexact<K, math::Tanh>},
              {prim::erf, kFloats<K, math::Erf>},
              {prim::sigmoid, kFloats<K, math::Sigmoid>},
              {prim::relu, kOrdered<K, math::Relu>},
              {prim::relu6, kOrdered<K, math::Relu6>},
              {prim::imag, kComplex<K, math::Imag>},
              {prim::conj, kComplex<K, math::Conj>},
              {prim::add, kAll<K, math::Add>},
              {prim::sub, kAll<K, math::Sub>},
              {prim::mul, kAll<K, math::Mul>},
              {prim::div, kInexact<K, math::Div>},
              {prim::floor_div, kOrdered<K, math::FloorDiv>},
              {prim::mod, kOrdered<K, math::Mod>},
              {prim::pow, kAll<K, math::Pow>},
              {prim::maximum, kOrdered<K, math::Maximum>},
              {prim::minimum, kOrdered<K, math::Minimum>},
              {prim::bitwise_and, kIntegers<K, math::BitwiseAnd>},
              {prim::bitwise_or, kIntegers<K, math::BitwiseOr>},
              {prim::bitwise_xor, kIntegers<K, math::BitwiseXor>},
              {prim::equal, kAll<K, math::Equal>},
              {prim::not_equal, kAll<K, math::NotEqual>},
              {prim::less, kOrdered<K, math::Less>},
              {prim::less_equal, kOrdered<K, math::LessEqual>},
              {prim::where, kAll<K, math::Where>},
              {prim::keep_where_positive, kOrdered<K, math::KeepWherePositive>},
              {prim::gelu, kFloats<K, math::Gelu>},
              {prim::tanh_gelu, kFloats<K, math::TanhGelu>},
              {prim::gelu_grad, kFloats<K, math::GeluGrad>},
              {prim::tanh_gelu_grad, kFloats<K, math::TanhGeluGrad>},
              {prim::relu6_grad, kOrdered<K, math::Relu6Grad>},
              {prim::tan, kFloats<K, math::Tan>},
              {prim::asin, kFloats<K, math::Asin>},
              {prim::acos, kFloats<K, math::Acos>},
              {prim::atan, kFloats<K, math::Atan>},
              {prim::sinh, kFloats<K, math::Sinh>},
              {prim::cosh, kFloats<K, math::Cosh>},
              {prim::asinh, kFloats<K, math::Asinh>},
              {prim::acosh, kFloats<K, math::Acosh>},
              {prim::atanh, kFloats<K, math::Atanh>},
              {prim::log2, kFloats<K, math::Log2>},
              {prim::log10, kFloats<K, math::Log10>},
              {prim::erfc, kFloats<K, math::Erfc>},
              {prim::erfinv, kFloats<K, math::Erfinv>},
              {prim::lgamma, kFloats<K, math::Lgamma>},
              {prim::digamma, kFloats<K, math::Digamma>},
              {prim::atan2, kFloats<K, math::Atan2>},
              {prim::hypot, kFloats<K, math::Hypot>},
              {prim::copysign, kFloats<K, math::Copysign>},
              {prim::nextafter, kFloats<K, math::Nextafter>},
              {prim::zeta, kFloats<K, math::Zeta>},
              {prim::fmod, kOrdered<K, math::Fmod>},
              {prim::gcd, kIntegers<K, math::Gcd>},
              {prim::shift_left, kIntegers<K, math::ShiftLeft>},
              {prim::shift_right, kIntegers<K, math::ShiftRight>},
              {prim::complex, kComplex<K, math::Complex>},
              {prim::bessel_j, kDouble<K, math::BesselJ>},
              {prim::bessel_y, kDouble<K, math::BesselY>},
              {prim::bessel_ie, kDouble<K, math::BesselIe>},
              {prim::bessel_ke, kDouble<K, math::BesselKe>},
              {prim::igamma, kDouble<K, math::Igamma>},
              {prim::igammac, kDouble<K, math::Igammac>},
              {prim::betainc, kDouble<K, math::Betainc>},
              {prim::gamma_quantile, kDouble<K, math::GammaQuantile>},
              {prim::poisson_quantile, kDouble<K, math::PoissonQuantile>},
          },
          is_single_value};
}

}  // namespace sorus::backend
