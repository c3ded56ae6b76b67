#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/sort.h"

namespace sorus::cuda {

// All rows are sorted as one, by a long key: the row's number above the value's sort key. That is
// taken in parts from the lowest up, each as wide as `sort_keys` allows.
struct OrderArguments {
  const void* values;
  Divider length;  // of a row
  bool descending;
  int64_t count;  // of `out`

  // The elements as the last part found them, or null, and how it arranged those.
  const int64_t* earlier;
  KeyedWords sorted;
  int64_t* out;

  int64_t* keys;  // the next part of each element's key
  int shift;
  int64_t mask;

  Divider kept;  // how many of each row the result has
};

}  // namespace sorus::cuda
