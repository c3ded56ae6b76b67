#pragma once

// How the engine's types cross to Python.
//
// nanobind answers a wrong argument with a list of C++ signatures. These casters accept anything
// and convert at the call, where they can throw one of our own errors. So a function that takes
// one of these types cannot be overloaded, and STL casters cannot hold them as arguments.

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "sorus/ops/operand.h"

namespace sorus::python {

namespace nb = nanobind;

// The native base of `sorus.Tensor`.
struct TensorBase {
  Tensor tensor;
};

// An argument for which None means an undefined tensor.
struct MaybeTensor : Tensor {};

// A plain argument of an operator, converted by us for the sake of the message.
template <class T>
struct Plain {
  T value;

  operator T() const { return value; }
};

// The Python side hands over its Tensor class, and its dtypes in the order of DType.
void register_types(nb::handle tensor_class, const nb::tuple& dtypes);

bool is_tensor(nb::handle object);
// Whether arithmetic with a tensor can use it: a tensor, a number, a list or an array.
bool is_operand(nb::handle object);

template <class T>
struct Converter;

// The names are what the stubs call an argument and a result.
#define SORUS_CONVERTER(Type, argument, result)                          \
  template <>                                                            \
  struct Converter<Type> {                                               \
    static constexpr auto kName = nb::detail::io_name(argument, result); \
    static Type load(nb::handle object);                                 \
    static nb::object store(const Type& value);                          \
  }

SORUS_CONVERTER(Tensor, "TensorBase", "Tensor");
SORUS_CONVERTER(MaybeTensor, "TensorBase", "");
SORUS_CONVERTER(Tensors, "collections.abc.Sequence[TensorBase]", "tuple[Tensor, ...]");
SORUS_CONVERTER(std::vector<Tensor>, "collections.abc.Sequence[TensorBase]", "tuple[Tensor, ...]");
SORUS_CONVERTER(ops::Operand, "Operand", "");
SORUS_CONVERTER(Scalar, "complex | TensorBase", "typing.Any");
SORUS_CONVERTER(DType, "Type", "Type");
SORUS_CONVERTER(Dims, "int | collections.abc.Sequence[int]", "tuple[int, ...]");
SORUS_CONVERTER(Plain<int64_t>, "int", "");
SORUS_CONVERTER(Plain<std::optional<int64_t>>, "int", "");
SORUS_CONVERTER(Plain<double>, "float", "");
SORUS_CONVERTER(Plain<bool>, "bool", "");

#undef SORUS_CONVERTER

template <class T>
concept Converted = requires { Converter<T>::kName; };

template <Converted T>
struct Converter<std::optional<T>> {
  static constexpr auto kName = Converter<T>::kName;
  static std::optional<T> load(nb::handle object) {
    if (object.is_none()) return std::nullopt;
    return Converter<T>::load(object);
  }
  static nb::object store(const std::optional<T>& value) {
    return value ? Converter<T>::store(*value) : nb::none();
  }
};

template <Converted T>
T from_python(nb::handle object) {
  return Converter<T>::load(object);
}

template <Converted T>
nb::object to_python(const T& value) {
  return Converter<T>::store(value);
}

// Anything with `__index__`.
int64_t integer_from_python(nb::handle object);

template <class T>
class ConvertingCaster {
 public:
  using Value = T;
  template <class>
  using Cast = T;
  static constexpr auto Name = Converter<T>::kName;  // NOLINT(readability-identifier-naming)

  bool from_python(nb::handle source, uint32_t, nb::detail::cleanup_list*) noexcept {
    source_ = source;
    return true;
  }
  static nb::handle from_cpp(const T& value, nb::rv_policy, nb::detail::cleanup_list*) noexcept {
    try {
      return Converter<T>::store(value).release();
    } catch (...) {
      return PyErr_NoMemory();
    }
  }
  explicit operator T() const { return Converter<T>::load(source_); }

 private:
  nb::handle source_;
};

}  // namespace sorus::python

// `has_arg_defaults` is how nanobind lets None through to a caster.
#define SORUS_CASTER(Type)                                             \
  template <>                                                          \
  struct nanobind::detail::has_arg_defaults<Type> : std::true_type {}; \
  template <>                                                          \
  struct nanobind::detail::type_caster<Type> : sorus::python::ConvertingCaster<Type> {}

SORUS_CASTER(sorus::Tensor);
SORUS_CASTER(sorus::python::MaybeTensor);
SORUS_CASTER(sorus::Tensors);
SORUS_CASTER(std::vector<sorus::Tensor>);
SORUS_CASTER(sorus::ops::Operand);
SORUS_CASTER(sorus::Scalar);
SORUS_CASTER(sorus::DType);
SORUS_CASTER(sorus::Dims);
SORUS_CASTER(std::optional<sorus::Dims>);
SORUS_CASTER(sorus::python::Plain<int64_t>);
SORUS_CASTER(sorus::python::Plain<std::optional<int64_t>>);
SORUS_CASTER(sorus::python::Plain<double>);
SORUS_CASTER(sorus::python::Plain<bool>);

#undef SORUS_CASTER
