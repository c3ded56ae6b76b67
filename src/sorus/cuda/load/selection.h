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

// Each of these starts the driver, and throws with the reason and the fix if it cannot deliver.
int visible_card_count();
Card visible_card(int index);
// Loads NVRTC and cuBLASLt too. It opens no context.
Card usable_card(int index);
// The card for a program that wants a GPU and gives no number: the first that is new enough.
int default_card();

// The visible cards if any can be used, or else 0.
int usable_card_count();

// Whether the machine has a card, in working order or not, that was not hidden on purpose.
bool expects_gpu();

// That card or the default one, if it and every library can be used. If not, and one is expected,
// this warns, once. It throws if there are cards, but none of that number.
std::optional<Device> best_gpu(std::optional<int> index);

// The choice for a program that names no kind of device: `best_gpu`, for the preferred card.
std::optional<Device> preferred_gpu();
// Returns whether `preferred_gpu` has chosen a GPU already, so that this comes too late.
bool prefer_card(std::optional<int> index);

}  // namespace sorus::cuda
