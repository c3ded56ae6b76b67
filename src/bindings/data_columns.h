#pragma once

// How blocks and rows cross to Python: as a list with a Tensor for each column of numbers, and a
// pair of a Tensor and a Content for each column of text. `sorus.dataset._columns` makes and reads
// those pairs.

#include "bindings/convert.h"
#include "sorus/data/block.h"

namespace sorus::python {

nb::list columns_to_python(TensorSpan tensors, const data::Contents& contents);
// Views the tensors, whose first axis counts the rows.
data::Block block_from_python(nb::handle columns);
// Views the tensors as a block of one row.
data::Block row_from_python(nb::handle columns);

}  // namespace sorus::python
