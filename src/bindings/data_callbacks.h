#pragma once

// The parts of a data pipeline that are written in Python. Each holds its Python object weakly, and
// the Python dataset owns it: the collector could not see a cycle through C++.

#include "bindings/convert.h"
#include "sorus/data/dataset.h"

namespace sorus::python {

// `rows(columns, file, seeds)` gets a block's columns, and yields a list of tensors for each row.
data::TransformPtr python_transform(nb::handle rows);
// `chooser.count(size)` returns an int, and `chooser.draw(size)` a list of them.
data::SamplerPtr python_sampler(nb::handle chooser);
// `stream.count()` returns an int, and `stream.rows()` yields a list of tensors for each row.
data::Dataset python_stream(data::Names columns, nb::handle stream);

}  // namespace sorus::python
