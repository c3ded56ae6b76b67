// Data pipelines, their sources, samplers and transforms.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <vector>

#include "bindings/data_callbacks.h"
#include "bindings/data_columns.h"
#include "bindings/module.h"
#include "sorus/core/error.h"
#include "sorus/data/cifar.h"
#include "sorus/data/iterator.h"
#include "sorus/data/mnist.h"
#include "sorus/data/resize.h"

namespace sorus::python {
namespace {

using data::Block;
using data::Dataset;
using data::Iterator;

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
struct SamplerHandle {
  data::SamplerPtr sampler;
};
struct SourceHandle {
  std::shared_ptr<const data::Source> source;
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
      .def_static("python", [](nb::handle rows) { return Handle{python_transform(rows)}; })
      // Transforms one row of contiguous host tensors, into new memory.
      .def(
          "__call__",
          [](const Handle& self, nb::handle columns, uint64_t seed) {
            const Block input = row_from_python(columns);
            const data::Row row =
                row_of(data::run({self.transform}, data::join({&input, 1}), {.seed = seed})[0], 0);
            return columns_to_python(row, row.contents);
          },
          "columns"_a, "seed"_a = 0);
}

void bind_samplers(nb::module_& module) {
  using Handle = SamplerHandle;
  using data::Indices;
  nb::class_<Handle>(module, "Sampler")
      .def_static("shard",
                  [](bool shuffle, int64_t num_shards, int64_t shard_id, int64_t offset) {
                    return Handle{data::shard_sampler({shuffle, num_shards, shard_id, 0, offset})};
                  })
      .def_static("sequential",
                  [](int64_t start) { return Handle{data::sequential_sampler(start)}; })
      .def_static("subset",
                  [](Indices rows) { return Handle{data::subset_sampler(std::move(rows))}; })
      .def_static("replacing", [] { return Handle{data::replacing_sampler()}; })
      .def_static("weighted",
                  [](std::vector<double> weights, int64_t count, bool replacement) {
                    return Handle{data::weighted_sampler(std::move(weights), count, replacement)};
                  })
      .def_static("by_class",
                  [](const Indices& labels, int64_t per_class, bool shuffle) {
                    return Handle{data::class_sampler(labels, per_class, shuffle)};
                  })
      .def_static("python", [](nb::handle chooser) { return Handle{python_sampler(chooser)}; })
      .def("limited",
           [](const Handle& self, int64_t most) { return Handle{limited(self.sampler, most)}; })
      .def("among", [](const Handle& self, const Handle& inner) {
        return Handle{chained(self.sampler, inner.sampler)};
      });
}

void bind_sources(nb::module_& module) {
  using Handle = SourceHandle;
  using data::Usage;
  using Path = const std::filesystem::path&;
  nb::enum_<Usage>(module, "Usage")
      .value("all", Usage::All)
      .value("train", Usage::Train)
      .value("test", Usage::Test);
  nb::class_<Handle>(module, "Source")
      .def_static(
          "mnist",
          [](Path folder, Usage usage) { return Handle{data::mnist(folder, usage, gunzip)}; },
          nb::sig("def mnist(folder: str, usage: Usage, /) -> Source"))
      .def_static(
          "cifar10", [](Path folder, Usage usage) { return Handle{data::cifar10(folder, usage)}; },
          nb::sig("def cifar10(folder: str, usage: Usage, /) -> Source"))
      .def_static(
          "cifar100",
          [](Path folder, Usage usage) { return Handle{data::cifar100(folder, usage)}; },
          nb::sig("def cifar100(folder: str, usage: Usage, /) -> Source"))
      .def_static("of_files",
                  [](const std::vector<nb::bytes>& paths, const std::vector<int32_t>& labels) {
                    std::vector<std::string> files;
                    files.reserve(paths.size());
                    for (const nb::bytes& path : paths)
                      files.emplace_back(path.c_str(), path.size());
                    return Handle{data::file_source(std::move(files), labels)};
                  })
      .def_static("of_tensors",
                  [](data::Names names, nb::handle columns) {
                    const Block all = block_from_python(columns);
                    return Handle{data::tensor_source(std::move(names), all.columns, all.contents)};
                  })
      .def_static(
          "require_folder",
          [](Path folder, const std::string& holding) { data::require_folder(folder, holding); },
          nb::sig("def require_folder(folder: str, holding: str, /) -> None"))
      .def("labels", [](const Handle& self) { return self.source->labels(); });
}

void bind_dataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Pipeline")
      .def_static("of_source",
                  [](const SourceHandle& rows, const SamplerHandle& order) {
                    return Dataset(rows.source, order.sampler);
                  })
      .def_static("of_stream", &python_stream)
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
  bind_samplers(module);
  bind_sources(module);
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
             const data::Row row = self.next().value_or(data::Row());
             return columns_to_python(row, row.contents);
           })
      .def("close", &Iterator::close);
}

const Area kArea(bind_data);

}  // namespace
}  // namespace sorus::python
