#include "sorus/core/element.h"
#include "sorus/cpu/loop.h"
#include "sorus/cpu/simd.h"
#include "sorus/ops/binary.h"
#include "sorus/ops/unary.h"

namespace sorus::cpu {
namespace {

// Each function is compiled for a few types only; the other dtypes are converted block by block.
constexpr DType computing_dtype(DType dtype) {
  if (is_complex(dtype)) return DType::Complex128;
  if (is_float(dtype)) return dtype == DType::Float64 ? dtype : DType::Float32;
  if (dtype == DType::UInt32) return DType::Int64;
  return size_of(dtype) == 8 ? dtype : DType::Int32;
}

template <class Function, class T>
BlockLoop best_loop() {
  if constexpr (std::is_same_v<T, float>) {
    static const BlockLoop vectorised = simd().find_loop(Function::kName);
    if (vectorised != nullptr) return vectorised;
  }
  return block_loop<Function, T>;
}

Tensors run(const Call& call, BlockLoop loop, DType dtype, bool is_comparison) {
  const Spec& spec = call.outputs[0];
  const bool has_condition = call.inputs.size() == 3;
  Tensors outputs;
  outputs.push_back(empty_like_inputs(spec.shape, spec.dtype, call.inputs));
  map_blocks(
      loop, outputs[0], call.inputs,
      {is_comparison ? DType::Bool : dtype, has_condition ? DType::Bool : dtype, dtype, dtype});
  return outputs;
}

// The shape rule admits only dtypes that one of `Types` computes.
template <class Function, class... Types>
Tensors kernel(const Call& call) {
  const DType dtype = computing_dtype(call.inputs.back().dtype());
  return run(call, visit_among<Types...>(dtype, []<class T>() { return best_loop<Function, T>(); }),
             dtype, Function::kIsComparison);
}

template <class F>
constexpr auto kFloats = kernel<F, float, double>;
template <class F>
constexpr auto kInexact = kernel<F, float, double, Complex128>;
template <class F>
constexpr auto kIntegers = kernel<F, int32_t, int64_t, uint64_t>;
template <class F>
constexpr auto kOrdered = kernel<F, float, double, int32_t, int64_t, uint64_t>;
template <class F>
constexpr auto kAll = kernel<F, float, double, int32_t, int64_t, uint64_t, Complex128>;

const KernelTable kKernels{DeviceType::Cpu,
                           {
                               {prim::neg, kAll<math::Neg>},
                               {prim::abs, kAll<math::Abs>},
                               {prim::sign, kOrdered<math::Sign>},
                               {prim::floor, kFloats<math::Floor>},
                               {prim::round, kFloats<math::Round>},
                               {prim::exp, kInexact<math::Exp>},
                               {prim::expm1, kFloats<math::Expm1>},
                               {prim::log, kInexact<math::Log>},
                               {prim::log1p, kFloats<math::Log1p>},
                               {prim::sqrt, kInexact<math::Sqrt>},
                               {prim::sin, kInexact<math::Sin>},
                               {prim::cos, kInexact<math::Cos>},
                               {prim::tanh, kInexact<math::Tanh>},
                               {prim::erf, kFloats<math::Erf>},
                               {prim::sigmoid, kFloats<math::Sigmoid>},
                               {prim::relu, kOrdered<math::Relu>},
                               {prim::imag, kernel<math::Imag, Complex128>},
                               {prim::conj, kernel<math::Conj, Complex128>},
                               {prim::add, kAll<math::Add>},
                               {prim::sub, kAll<math::Sub>},
                               {prim::mul, kAll<math::Mul>},
                               {prim::div, kInexact<math::Div>},
                               {prim::floor_div, kOrdered<math::FloorDiv>},
                               {prim::mod, kOrdered<math::Mod>},
                               {prim::pow, kAll<math::Pow>},
                               {prim::maximum, kOrdered<math::Maximum>},
                               {prim::minimum, kOrdered<math::Minimum>},
                               {prim::bitwise_and, kIntegers<math::BitwiseAnd>},
                               {prim::bitwise_or, kIntegers<math::BitwiseOr>},
                               {prim::bitwise_xor, kIntegers<math::BitwiseXor>},
                               {prim::equal, kAll<math::Equal>},
                               {prim::not_equal, kAll<math::NotEqual>},
                               {prim::less, kOrdered<math::Less>},
                               {prim::less_equal, kOrdered<math::LessEqual>},
                               {prim::where, kAll<math::Where>},
                               {prim::keep_where_positive, kOrdered<math::KeepWherePositive>},
                           }};

}  // namespace
}  // namespace sorus::cpu
