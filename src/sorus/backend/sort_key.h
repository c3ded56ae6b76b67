#pragma once

// The order of a sort, for every device.

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "sorus/core/inline.h"

namespace sorus::backend {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// An unsigned number that orders as `value` does. The two zeros are equal, and so are all NaNs,
// which lie above infinity.
template <class T>
SORUS_INLINE SortKey<T> sort_key(T value, bool descending) {
  using Key = SortKey<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  Key key = std::bit_cast<Key>(value);
  if constexpr (std::is_floating_point_v<T>) {
    key = std::isnan(value) ? ~Key{0} : value < 0 ? ~key : key | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    key ^= kSign;
  }
  return descending ? ~key : key;
}

}  // namespace sorus::backend
