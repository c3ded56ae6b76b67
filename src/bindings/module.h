#pragma once

#include <type_traits>
#include <utility>

#include "bindings/convert.h"

namespace sorus::python {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

template <class T>
using Explained = std::conditional_t<Converted<Plain<T>>, Plain<T>, T>;

// `module.def` for a function, or a lambda without captures, that users' own arguments reach.
template <class Function, class... Extra>
void def_explained(nb::module_& module, const char* name, Function function,
                   const Extra&... extra) {
  [&]<class Result, class... Arguments>(Result (*target)(Arguments...)) {
    module.def(
        name,
        [target](Explained<Arguments>... arguments) { return target(std::move(arguments)...); },
        extra...);
  }(+function);
}

inline nb::module_ gpu_module(nb::module_& module) { return module.def_submodule("gpu"); }

// A namespace-scope constant of this type adds one area's names to the module.
struct Area {
  explicit Area(void (*bind)(nb::module_&));
};

}  // namespace sorus::python
