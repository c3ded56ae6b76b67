// The general operators. Python adds MindSpore's names and defaults.

#include <nanobind/stl/optional.h>

#include <utility>

#include "bindings/module.h"
#include "sorus/ops/binary.h"
#include "sorus/ops/copy.h"
#include "sorus/ops/creation.h"
#include "sorus/ops/gather.h"
#include "sorus/ops/join.h"
#include "sorus/ops/matmul.h"
#include "sorus/ops/random.h"
#include "sorus/ops/reduce.h"
#include "sorus/ops/unary.h"
#include "sorus/ops/view.h"
#include "sorus/ops/write.h"

namespace sorus::python {
namespace {

using ops::Generator;
using ops::Operand;

template <class Function>
using Table = std::initializer_list<std::pair<const char*, Function*>>;

// These have MindSpore's parameter names, so `ops` offers them as they are.
void bind_elementwise(nb::module_& module) {
  const Table<Tensor(const Tensor&)> unary{
      {"neg", ops::neg},
      {"abs", ops::abs},
      {"sign", ops::sign},
      {"floor", ops::floor},
      {"ceil", ops::ceil},
      {"trunc", ops::trunc},
      {"round", ops::round},
      {"square", ops::square},
      {"reciprocal", ops::reciprocal},
      {"exp", ops::exp},
      {"expm1", ops::expm1},
      {"log", ops::log},
      {"log1p", ops::log1p},
      {"sqrt", ops::sqrt},
      {"rsqrt", ops::rsqrt},
      {"sin", ops::sin},
      {"cos", ops::cos},
      {"tanh", ops::tanh},
      {"erf", ops::erf},
      {"sigmoid", ops::sigmoid},
      {"relu", ops::relu},
      {"real", ops::real},
      {"imag", ops::imag},
      {"conj", ops::conj},
      {"logical_not", ops::logical_not},
      {"isnan", ops::isnan},
      {"isinf", ops::isinf},
      {"isfinite", ops::isfinite},
      {"copy", ops::copy},
      {"contiguous", ops::contiguous},
      {"identity", ops::identity},
      {"stop_gradient", ops::stop_gradient},
      {"widen", ops::widen},
      {"nonzero", ops::nonzero},
  };
  for (const auto& [name, function] : unary) module.def(name, function, "input"_a);

  const Table<Tensor(const Operand&, const Operand&)> binary{
      {"add", ops::add},
      {"sub", ops::sub},
      {"mul", ops::mul},
      {"div", ops::div},
      {"floor_div", ops::floor_div},
      {"trunc_div", ops::trunc_div},
      {"mod", ops::mod},
      {"pow", ops::pow},
      {"maximum", ops::maximum},
      {"minimum", ops::minimum},
      {"bitwise_and", ops::bitwise_and},
      {"bitwise_or", ops::bitwise_or},
      {"bitwise_xor", ops::bitwise_xor},
      {"logical_and", ops::logical_and},
      {"logical_or", ops::logical_or},
      {"logical_xor", ops::logical_xor},
      {"equal", ops::equal},
      {"not_equal", ops::not_equal},
      {"less", ops::less},
      {"less_equal", ops::less_equal},
      {"greater", ops::greater},
      {"greater_equal", ops::greater_equal},
  };
  for (const auto& [name, function] : binary) module.def(name, function, "input"_a, "other"_a);
  module.def("where", ops::where, "condition"_a, "input"_a, "other"_a);
}

void bind_reductions(nb::module_& module) {
  const Table<Tensor(const Tensor&, const ops::Axes&, bool)> reductions{
      {"sum", ops::sum}, {"prod", ops::prod}, {"mean", ops::mean}, {"max", ops::max},
      {"min", ops::min}, {"any", ops::any},   {"all", ops::all},   {"logsumexp", ops::logsumexp},
  };
  for (const auto& [name, function] : reductions) {
    module.def(name, function, "x"_a, "axes"_a = nb::none(), "keep_dims"_a = false);
  }
  module.def("variance", ops::variance, "x"_a, "axes"_a, "keep_dims"_a, "ddof"_a);
  module.def("argmax", ops::argmax, "x"_a, "axis"_a = nb::none(), "keep_dims"_a = false);
  module.def("argmin", ops::argmin, "x"_a, "axis"_a = nb::none(), "keep_dims"_a = false);
}

void bind_shapes(nb::module_& module) {
  module.def("reshape", ops::reshape, "x"_a, "shape"_a);
  module.def("flatten", ops::flatten, "x"_a, "first_axis"_a, "last_axis"_a);
  module.def("expand_dims", ops::expand_dims, "x"_a, "axis"_a);
  module.def("squeeze", ops::squeeze, "x"_a, "axes"_a);
  module.def("permute", ops::permute, "x"_a, "order"_a);
  module.def("swap_axes", ops::swap_axes, "x"_a, "a"_a, "b"_a);
  module.def("move_axis", ops::move_axis, "x"_a, "source"_a, "destination"_a);
  module.def("select", ops::select, "x"_a, "axis"_a, "index"_a);
  module.def("wrap_axis", [](const char* operation, int64_t axis, size_t rank) {
    return wrap_axis(operation, axis, rank);
  });
  // A copy, since Python may write to whatever it holds.
  module.def("broadcast_to",
             [](const Tensor& x, const Dims& shape) { return ops::copy(ops::expand(x, shape)); });
  module.def("concat", [](const Tensors& parts, int64_t axis) { return ops::concat(parts, axis); });
  module.def("stack", [](const Tensors& parts, int64_t axis) { return ops::stack(parts, axis); });
  module.def("split", ops::split, "x"_a, "sizes"_a, "axis"_a);
  module.def("tile", ops::tile, "x"_a, "repeats"_a);
  module.def("flip", ops::flip, "x"_a, "axes"_a);
  module.def("pad", ops::pad, "x"_a, "before"_a, "after"_a, "value"_a);
  module.def("take", ops::take, "x"_a, "index"_a, "axis"_a);
  module.def("take_along_axis", ops::take_along_axis, "x"_a, "index"_a, "axis"_a);
}

const Generator& or_default(const Generator* generator) {
  return generator != nullptr ? *generator : ops::default_generator();
}

void bind_creation(nb::module_& module) {
  module.def("full", [](const Dims& shape, Scalar value, DType dtype) {
    return ops::full(shape, value, dtype);
  });
  module.def("arange", [](Scalar start, Scalar stop, Scalar step, DType dtype) {
    return ops::arange(start, stop, step, dtype);
  });
  module.def("one_hot", ops::one_hot, "indices"_a, "depth"_a, "axis"_a);

  nb::class_<Generator>(module, "Generator").def(nb::init<uint64_t>(), "seed"_a);
  module.def("seed", [](uint64_t seed) { ops::default_generator().seed(seed); });
  module.def(
      "uniform",
      [](const Dims& shape, DType dtype, const Generator* generator) {
        return ops::uniform(shape, dtype, or_default(generator));
      },
      "shape"_a, "dtype"_a, "generator"_a = nb::none());
  module.def(
      "normal",
      [](const Dims& shape, DType dtype, const Generator* generator) {
        return ops::normal(shape, dtype, or_default(generator));
      },
      "shape"_a, "dtype"_a, "generator"_a = nb::none());
  module.def(
      "random_integers",
      [](int64_t low, int64_t high, const Dims& shape, DType dtype, const Generator* generator) {
        return ops::random_integers(low, high, shape, dtype, or_default(generator));
      },
      "low"_a, "high"_a, "shape"_a, "dtype"_a, "generator"_a = nb::none());
  module.def(
      "dropout",
      [](const Tensor& x, double p, const Dims& mask_shape, const Generator* generator) {
        return ops::dropout(x, p, mask_shape, or_default(generator));
      },
      "x"_a, "p"_a, "mask_shape"_a, "generator"_a = nb::none());
}

void bind_operators(nb::module_& module) {
  bind_elementwise(module);
  bind_reductions(module);
  bind_shapes(module);
  bind_creation(module);
  module.def("cast", ops::cast, "x"_a, "dtype"_a);
  module.def("write", ops::write, "target"_a, "value"_a);
  module.def("assign", ops::assign, "target"_a, "value"_a);
  module.def("matmul", ops::matmul, "a"_a, "b"_a, "transpose_a"_a = false, "transpose_b"_a = false);
}

const Area kArea(bind_operators);

}  // namespace
}  // namespace sorus::python
