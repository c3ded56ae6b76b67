#pragma once

#include <cstdint>

#include "bindings/convert.h"
#include "sorus/data/stage.h"

namespace sorus::python {

// Copies up to `most` rows from a Python iterator into blocks. A row is a list or a tuple of
// columns (see data_columns.h) or of values. `subject` starts the error for a value that can be no
// column. The caller holds the GIL.
data::Blocks pull_rows(nb::handle rows, int64_t most, nb::handle subject, const data::Epoch& epoch);

}  // namespace sorus::python
