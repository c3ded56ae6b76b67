#pragma once

// Failures of the driver and of NVIDIA's libraries, in the user's terms.

#include <string>
#include <string_view>

#include "sorus/core/device.h"
#include "sorus/core/error.h"
#include "sorus/cuda/api/driver.h"

namespace sorus::cuda {

class Gpu;
struct Card;

// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
std::string status_text(int driver_status);

[[noreturn]] void throw_driver_failure(int status, const char* action);

// For a call of the driver. `action` continues "The GPU failed to ".
inline void check(int status, const char* action) {
  if (status != api::kSuccess) [[unlikely]]
    throw_driver_failure(status, action);
}

// "<library> failed to <action>: <status>", with the card, the versions, the free memory and a fix.
// `apply` adds the operation and its shapes, and the message the layer and the user's line.
Error library_failure(LibraryKind kind, std::string_view action, std::string_view status,
                      bool is_out_of_memory = false);

Error cannot_open(Device device, const Card& card, int driver_status);

// See Backend::explain_shortage.
Error explain_shortage(Error error, Gpu& gpu, size_t bytes);

}  // namespace sorus::cuda
