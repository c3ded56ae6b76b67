#pragma once

#include "bindings/convert.h"

namespace sorus::python {

using namespace nb::literals;  // NOLINT(google-build-using-namespace)

// A namespace-scope constant of this type adds one area's names to the module.
struct Area {
  explicit Area(void (*bind)(nb::module_&));
};

}  // namespace sorus::python
