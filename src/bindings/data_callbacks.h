#pragma once

// The parts of a data pipeline that are written in Python. Each holds its Python object weakly, and
// the Python dataset owns it: the collector could not see a cycle through C++.

#include "bindings/convert.h"
#include "sorus/data/dataset.h"

namespace sorus::python {

// `rows(columns, file, seeds, variation)` gets a block's columns. It yields the rows (see
// data_rows.h), or returns a list of blocks as from `pack_rows`.
data::TransformPtr python_transform(nb::handle rows);
// `chooser.count(size)` returns an int, and `chooser.draw(size)` a list of them.
data::SamplerPtr python_sampler(nb::handle chooser);
// `stream.count()` returns an int, and `stream.rows()` yields rows.
data::Dataset python_stream(data::Names columns, nb::handle stream);
// `sizer(epoch, batch)` returns an int.
void set_python_batch_size(data::Batching& how, nb::handle sizer);
// `stage(blocks, (epoch, batch), seeds, variation)` gives one row, as a transform would.
void set_python_collate(data::Batching& how, nb::handle stage);
// `expander(row)` returns a Python dataset.
data::Dataset::Expand python_expansion(nb::handle expander);
// `gate.admit(rows)` returns an int.
data::Dataset::Gate python_gate(nb::handle gate);

nb::list pack_rows(nb::handle rows, int64_t most, nb::handle subject);

}  // namespace sorus::python
