#include "bindings/module.h"

#include <vector>

namespace sorus::python {
namespace {

std::vector<void (*)(nb::module_&)>& areas() {
  static std::vector<void (*)(nb::module_&)> list;
  return list;
}

}  // namespace

Area::Area(void (*bind)(nb::module_&)) { areas().push_back(bind); }

NB_MODULE(_core, module) {
  // The engine keeps a few Python objects for the life of the process, on purpose.
  nb::set_leak_warnings(false);
  module.def("register_types", register_types);
  for (const auto bind : areas()) bind(module);
}

}  // namespace sorus::python
