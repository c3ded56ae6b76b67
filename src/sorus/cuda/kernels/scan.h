#pragma once

#include <cstdint>

namespace sorus::cuda {

// A block for each row.
struct ScanArguments {
  int64_t* rows;
  int64_t length;
  int64_t* totals;  // one for each row, or null
};

}  // namespace sorus::cuda
