#pragma once

#include <cstdint>

#include "sorus/cuda/kernels/basics.h"
#include "sorus/cuda/kernels/sort.h"

namespace sorus::cuda {

// The indexed tensor is (outer, size, columns), and the slices that the index picks from it are
// (outer, count, columns). A column is as many elements as move in one access.
struct Picks {
  int64_t outer;
  int64_t size;
  Divider count;
  Divider columns;
};

struct TakeArguments {
  static constexpr int kEach = 4;

  Picks picks;
  const int64_t* index;
  const void* source;
  void* slices;
};

// Note [Sums without atomics]
// Sorting brings the picks of one place together, as a run, and the run's first thread adds it up.
// So that no thread is left with a long run, sums are prepared for each aligned group of 32 picks
// that lies within a run, then for each group of 32 such groups, and so on. The order of adding
// therefore depends on the indices alone.
struct PutArguments {
  static constexpr int kGroupBits = 5;
  static constexpr int kGroup = 1 << kGroupBits;
  static constexpr int kMostLevels = 6;

  Picks picks;
  const int64_t* index;
  KeyedWords sorted;  // null if the order of the picks does not matter
  const void* slices;
  void* target;
  int levels;
  Divider groups;           // in the top level
  void* sums[kMostLevels];  // each (outer, groups, columns), in the wide type
};

}  // namespace sorus::cuda
