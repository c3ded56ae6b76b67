#include "bindings/data_callbacks.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "bindings/data_columns.h"
#include "bindings/gil.h"

namespace sorus::python {
namespace {

using data::Block;
using data::Blocks;

// A reference that any thread may drop.
template <class Object>
struct Held {
  explicit Held(Object object = {}) : object(std::move(object)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    const Gil gil;
    object.reset();
  }

  Object object;
};

class Callback {
 public:
  explicit Callback(nb::handle target) : target_(nb::weakref(target)) {}

  // The caller holds the GIL.
  template <class... Arguments>
  nb::object call(const char* method, const Arguments&... arguments) const {
    const nb::object target = target_.object();
    if (target.is_none()) throw data::Cancelled{};
    const nb::object function = target.attr(method);
    const nb::tuple packed = nb::make_tuple(arguments...);
    PyObject* result =
        park_at_shutdown([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
    if (result == nullptr) throw nb::python_error();
    return nb::steal(result);
  }

 private:
  Held<nb::weakref> target_;
};

// Up to `most` rows from a Python iterator. The caller holds the GIL.
Blocks pull(nb::handle rows, int64_t most, const data::Epoch& epoch) {
  Blocks blocks;
  std::vector<Block> run;  // of single rows that are alike
  for (int64_t i = 0; i < most; ++i) {
    epoch.throw_if_cancelled();
    const nb::object row = nb::steal(park_at_shutdown([&] { return PyIter_Next(rows.ptr()); }));
    if (!row && PyErr_Occurred() != nullptr) throw nb::python_error();
    if (!row) break;
    // Copied at once, as the function may fill the same array again.
    const Block borrowed = row_from_python(row);
    if (!run.empty() && !alike(run.back(), borrowed)) {
      blocks.push_back(data::join(std::exchange(run, {})));
    }
    run.push_back(data::join({&borrowed, 1}));
  }
  if (!run.empty()) blocks.push_back(run.size() == 1 ? run[0] : data::join(run));
  return blocks;
}

class PythonTransform final : public data::Transform {
 public:
  explicit PythonTransform(nb::handle rows) : rows_(rows) {}

  Blocks operator()(const Block& block, const data::Epoch& epoch) const override {
    const Gil gil;
    const nb::bytes file(block.file.data(), block.file.size());
    std::vector<uint64_t> seeds(block.rows());
    for (int64_t i = 0; i < block.rows(); ++i) seeds[i] = epoch.draws(i).next();
    const nb::list columns = columns_to_python(block.columns, block.contents);
    return pull(rows_.call("__call__", columns, file, seeds), block.rows(), epoch);
  }

 private:
  Callback rows_;
};

class PythonSampler final : public data::Sampler {
 public:
  explicit PythonSampler(nb::handle chooser) : chooser_(chooser) {}

  int64_t count(int64_t size) const override {
    const Gil gil;
    return nb::cast<int64_t>(chooser_.call("count", size));
  }
  data::Indices draw(int64_t size, const data::Epoch& /*epoch*/) const override {
    const Gil gil;
    auto indices = nb::cast<data::Indices>(chooser_.call("draw", size));
    data::require_rows(indices, size);
    return indices;
  }

 private:
  Callback chooser_;
};

class StreamReader final : public data::Cursor {
 public:
  using Plan = std::shared_ptr<const Callback>;

  StreamReader(const Plan& stream, const data::Epoch& epoch) : epoch_(epoch) {
    const Gil gil;
    rows_.object = stream->call("rows");
  }

  Block next(int64_t wanted) override {
    if (ready_.empty()) {
      const Gil gil;
      ready_ = pull(rows_.object, wanted, epoch_);
      std::ranges::reverse(ready_);
    }
    return take_next(ready_, wanted);
  }

 private:
  data::Epoch epoch_;
  Held<nb::object> rows_;
  Blocks ready_;
};

}  // namespace

data::TransformPtr python_transform(nb::handle rows) {
  return std::make_shared<PythonTransform>(rows);
}

data::SamplerPtr python_sampler(nb::handle chooser) {
  return std::make_shared<PythonSampler>(chooser);
}

data::Dataset python_stream(data::Names columns, nb::handle stream) {
  const auto callback = std::make_shared<const Callback>(stream);
  const auto measure = [callback] {
    const Gil gil;
    return data::Length{nb::cast<int64_t>(callback->call("count"))};
  };
  return data::Dataset(
      std::make_shared<data::StageOf<StreamReader>>(std::move(columns), measure, callback));
}

}  // namespace sorus::python
