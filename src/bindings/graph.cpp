// Tracing a function, and running the program that results.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "bindings/module.h"
#include "bindings/text.h"
#include "sorus/autodiff/tape.h"
#include "sorus/graph/passes.h"
#include "sorus/graph/program.h"
#include "sorus/graph/tracer.h"

namespace sorus::python {
namespace {

using graph::Miss;
using graph::Program;
using graph::Tracer;

void bind_program(nb::module_& module) {
  nb::class_<Miss>(module, "Miss")
      .def_prop_ro("input",
                   [](const Miss& self) {
                     const bool is_known = self.cause == Miss::Cause::Inputs;
                     return is_known ? std::optional(self.input) : std::nullopt;
                   })
      .def_prop_ro("is_failure",
                   [](const Miss& self) { return self.cause == Miss::Cause::Failure; })
      .def_prop_ro("outcomes", [](const Miss& self) { return as_bytes(self.outcomes); })
      .def_ro("progress", &Miss::progress);

  nb::class_<Program>(module, "Program")
      .def(
          "run",
          [](const Program& self, const Tensors& inputs) {
            std::variant<Tensors, Miss> answer = self.run(inputs);
            if (const Tensors* results = std::get_if<Tensors>(&answer)) return to_python(*results);
            return nb::cast(std::get<Miss>(std::move(answer)));
          },
          nb::sig("def run(self, inputs: collections.abc.Sequence[TensorBase], /) -> "
                  "tuple[Tensor, ...] | Miss"))
      .def_prop_ro("outcomes", [](const Program& self) { return as_bytes(self.outcomes()); })
      .def_prop_ro("obstacle", &Program::obstacle)
      .def("__str__", [](const Program& self) { return to_text(self.graph()); });
}

// Every replay asks this of hundreds of items.
nb::list replaced_items(const nb::list& containers, const nb::list& keys, const nb::list& values) {
  nb::list replaced;
  for (size_t i = 0; i < std::min({containers.size(), keys.size(), values.size()}); ++i) {
    const nb::object item = containers[i][keys[i]];
    if (!item.is(values[i])) replaced.append(nb::make_tuple(i, item));
  }
  return replaced;
}

void bind_graph(nb::module_& module) {
  bind_program(module);
  nb::class_<Tracer>(module, "Tracer")
      .def("__init__", [](Tracer* self, const Tensors& inputs) { new (self) Tracer(inputs); })
      .def(
          "run",
          [](Tracer& self, const nb::callable& function) {
            const ModeScope tracing(self);
            return function();
          },
          nb::sig("def run(self, function: collections.abc.Callable[[], typing.Any], /) -> "
                  "typing.Any"))
      .def(
          "compile",
          [](Tracer& self, const Tensors& results) -> std::unique_ptr<Program> {
            std::optional<graph::Graph> traced = self.finish(results);
            if (!traced) return nullptr;
            optimize(*traced);
            return std::make_unique<Program>(std::move(*traced));
          },
          "results"_a,
          nb::sig("def compile(self, results: collections.abc.Sequence[TensorBase]) -> "
                  "Program | None"))
      .def_prop_ro("obstacle", &Tracer::obstacle);

  module.def(
      "can_trace", [] { return !has_modes() && !recording_paused(); },
      "Whether nothing else on this thread watches or alters the operators.");
  module.def("replaced_items", replaced_items,
             nb::sig("def replaced_items(containers: list[typing.Any], keys: list[typing.Any], "
                     "values: list[typing.Any], /) -> list[tuple[int, typing.Any]]"),
             "The position and the item wherever `container[key]` is no longer `value`.");
  module.def("chosen_device", [] { return to_text(default_device()); });
  module.def(
      "same_handle", [](const Tensor& a, const Tensor& b) { return a.is(b); },
      "Whether the two are one tensor to the engine.");
  module.def(
      "new_handle", [](const Tensor& x) { return x; },
      "The same tensor in a new object, which `_rebind` on the old one leaves alone.");
}

const Area kGraphArea(bind_graph);

}  // namespace
}  // namespace sorus::python
