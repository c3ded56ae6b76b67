#pragma once

// Compiled kernels, kept between runs in a folder of the user's.

#include <filesystem>
#include <string>

namespace sorus::cuda {

// Below SORUS_CACHE_DIR, or else sorus in the user's cache folder. Empty if there is none.
std::filesystem::path kernel_cache_folder();

// The image of `program`, from the cache or else compiled and stored there beside its source. An
// entry appears whole or not at all, so processes need no lock. A damaged entry is replaced, and a
// folder that cannot be written, or that others can write, only costs the compilation.
std::string cached_image(const std::string& name, const std::string& program, int capability);

}  // namespace sorus::cuda
