#pragma once

#include "sorus/data/transform.h"

namespace sorus::python {

// `_core.Transform`.
struct TransformHandle {
  data::TransformPtr transform;
};

}  // namespace sorus::python
