#pragma once

// Which cards there are, and whether we can use them.

#include <cstddef>
#include <optional>
#include <string>

#include "sorus/core/device.h"

namespace sorus::cuda {

struct Card {
  int handle;  // the driver's
  std::string name;
  int capability;  // 90 for compute capability 9.0
  int multiprocessors;
  size_t total_memory;
};

// Starts the driver. Throws, with the reason and the fix, unless this card can be used.
Card usable_card(int index);

// The first card, if it is usable. If a card is present but unusable, this warns, once.
std::optional<Device> preferred_gpu();

}  // namespace sorus::cuda
