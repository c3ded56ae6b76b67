#pragma once

// The machine's driver and hardware, before the driver is started.

#include <filesystem>
#include <string>
#include <string_view>

#include "sorus/core/error.h"
#include "sorus/cuda/load/library.h"

namespace sorus::cuda {

inline constexpr int kOldestCuda = 12;
inline constexpr int kNewestCuda = 13;

// Ends the fix of every failure to get a GPU.
inline constexpr std::string_view kOrUseCpu =
    " To use the CPU, call mindspore.set_device(\"CPU\").";

// Null if there is none. It may be too old, or the toolkit's stub, whose `cuda` is 0.
const Library* installed_driver();
// Throws unless there is a driver that is new enough, or the stub.
const Library& supported_driver();

// The version of the driver's other half, in the kernel. Empty if that is not loaded.
std::string kernel_module_version();

// Whether the kernel sees one of NVIDIA's cards, with or without a driver.
bool has_card_on_bus(const std::filesystem::path& root = "/");

// "12.8" for 12080.
std::string cuda_text(int cuda);

}  // namespace sorus::cuda
