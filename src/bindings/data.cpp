// Data pipelines, and the two stages that Python lends them: its functions and its gzip.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <vector>

#include "bindings/gil.h"
#include "bindings/module.h"
#include "sorus/core/error.h"
#include "sorus/data/iterator.h"
#include "sorus/data/mnist.h"
#include "sorus/data/resize.h"

namespace sorus::python {
namespace {

using data::Block;
using data::Blocks;
using data::Dataset;
using data::Iterator;

// Calls a generator function with a block's columns; it yields a tuple of tensors for each row.
// The Python dataset owns the function: the collector could not see a cycle through this class.
class PythonTransform final : public data::Transform {
 public:
  explicit PythonTransform(nb::handle function) : function_(function) {}
  ~PythonTransform() override {
    const Gil gil;
    function_.reset();
  }

  Blocks operator()(const Block& block, const data::Epoch& epoch) const override {
    Blocks results;
    std::vector<Block> run;  // of single rows that are alike
    const Gil gil;
    const nb::object function = function_();
    if (function.is_none()) throw data::Cancelled{};
    const nb::object rows = function(to_python(block.columns));
    for (int64_t i = 0; i < block.rows(); ++i) {
      epoch.throw_if_cancelled();
      const nb::object row = nb::steal(park_at_shutdown([&] { return PyIter_Next(rows.ptr()); }));
      if (!row) throw nb::python_error();
      // Copied at once, as the function may fill the same array again.
      const Block borrowed = data::as_block(from_python<Tensors>(row));
      if (!run.empty() && !alike(run.back(), borrowed)) {
        results.push_back(data::join(std::exchange(run, {})));
      }
      run.push_back(data::join({&borrowed, 1}));
    }
    results.push_back(data::join(run));
    return results;
  }

 private:
  nb::weakref function_;
};

formats::ReadBytes gunzip(const std::filesystem::path& file) {
  const std::shared_ptr<nb::object> stream(
      new nb::object(nb::module_::import_("gzip").attr("open")(file)), [](nb::object* open) {
        open->attr("close")();
        delete open;
      });
  return [stream, file](std::span<std::byte> buffer) {
    constexpr size_t kChunkBytes = size_t{1} << 20;
    size_t filled = 0;
    try {
      while (filled < buffer.size()) {
        const nb::bytes chunk(stream->attr("read")(std::min(kChunkBytes, buffer.size() - filled)));
        if (chunk.size() == 0) break;
        std::copy_n(static_cast<const std::byte*>(chunk.data()), chunk.size(), &buffer[filled]);
        filled += chunk.size();
      }
    } catch (const nb::python_error& failure) {
      if (!failure.matches(PyExc_Exception)) throw;
      throw runtime_error("'", file.string(), "', of ", std::filesystem::file_size(file),
                          " bytes, is ",
                          failure.matches(PyExc_EOFError) ? "cut short." : "damaged.")
          .note("gzip says: ", nb::str(failure.value()).c_str(), ".")
          .fix("download it again.");
    }
    return filled;
  };
}

struct TransformHandle {
  data::TransformPtr transform;
};

void bind_transforms(nb::module_& module) {
  using Handle = TransformHandle;
  using Numbers = const std::vector<double>&;
  nb::class_<Handle>(module, "Transform")
      .def_static("rescale",
                  [](double scale, double shift) { return Handle{data::rescale(scale, shift)}; })
      .def_static("normalize",
                  [](Numbers mean, Numbers deviation, bool is_hwc) {
                    return Handle{data::normalize(mean, deviation, is_hwc)};
                  })
      .def_static(
          "resize",
          [](int64_t size, std::optional<int64_t> width, uint8_t interpolation) {
            return Handle{data::resize(size, width, data::Interpolation{interpolation})};
          },
          "size"_a, "width"_a.none(), "interpolation"_a)
      .def_static("hwc_to_chw", [] { return Handle{data::hwc_to_chw()}; })
      .def_static("type_cast", [](DType dtype) { return Handle{data::type_cast(dtype)}; })
      .def_static("python",
                  [](nb::handle rows) { return Handle{std::make_shared<PythonTransform>(rows)}; })
      // Transforms one row of contiguous host tensors, into new memory.
      .def("__call__", [](const Handle& self, const Tensors& row) {
        const Block input = data::as_block(row);
        return row_of((*self.transform)(data::join({&input, 1}), {})[0], 0);
      });
}

void bind_dataset(nb::module_& module) {
  nb::enum_<data::Usage>(module, "Usage")
      .value("all", data::Usage::All)
      .value("train", data::Usage::Train)
      .value("test", data::Usage::Test);
  nb::class_<data::Sampling>(module, "Sampling")
      .def(nb::init<bool, int64_t, int64_t, int64_t>(), "shuffle"_a, "num_shards"_a, "shard_id"_a,
           "num_samples"_a);

  nb::class_<Dataset>(module, "Pipeline")
      .def_static(
          "mnist",
          [](const std::filesystem::path& folder, data::Usage usage,
             const data::Sampling& sampling) {
            return Dataset(data::mnist(folder, usage, gunzip), sampling);
          },
          nb::sig("def mnist(folder: str, usage: Usage, sampling: Sampling, /) -> Pipeline"))
      .def_static("of_tensors",
                  [](data::Names names, const std::vector<Tensor>& columns,
                     const data::Sampling& sampling) {
                    const Tensors tensors(columns.begin(), columns.end());
                    return Dataset(data::tensor_source(std::move(names), tensors), sampling);
                  })
      .def("map",
           [](const Dataset& self, const std::vector<TransformHandle>& handles, data::Names inputs,
              data::Names outputs) {
             data::Transforms transforms(handles.size());
             std::ranges::transform(handles, transforms.begin(), &TransformHandle::transform);
             return self.map(transforms, std::move(inputs), std::move(outputs));
           })
      .def("shuffle", &Dataset::shuffle)
      .def("batch", &Dataset::batch)
      .def("repeat", &Dataset::repeat)
      .def("take", &Dataset::take)
      .def("project", &Dataset::project)
      .def_prop_ro("columns", &Dataset::columns)
      .def_prop_ro("size", [](const Dataset& self) { return self.length().rows; })
      .def_prop_ro("is_endless", [](const Dataset& self) { return self.length().is_endless; });
}

void bind_data(nb::module_& module) {
  bind_transforms(module);
  bind_dataset(module);
  nb::class_<Iterator>(module, "Epoch")
      .def(
          "__init__",
          [](Iterator* self, const Dataset& pipeline, std::optional<uint64_t> seed, uint64_t number,
             int64_t prefetch,
             bool uploads) { new (self) Iterator(pipeline, {seed, number, prefetch, uploads}); },
          "pipeline"_a, "seed"_a.none(), "number"_a, "prefetch"_a, "uploads"_a)
      // A row has at least one column, so an empty one marks the end.
      .def("next",
           [](Iterator& self) {
             while (!self.wait(std::chrono::milliseconds(50))) {
               if (PyErr_CheckSignals() != 0) throw nb::python_error();
             }
             return self.next().value_or(Tensors());
           })
      .def("close", &Iterator::close);
}

const Area kArea(bind_data);

}  // namespace
}  // namespace sorus::python
