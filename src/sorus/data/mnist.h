#pragma once

#include <filesystem>
#include <memory>

#include "sorus/data/files.h"
#include "sorus/formats/idx.h"

namespace sorus::data {

// Reads the idx files of MNIST, or of a dataset in its format, from a folder into memory. The
// columns are "image" (uint8; height, width, 1) and "label" (uint32). Test rows come first.
std::shared_ptr<const Source> mnist(const std::filesystem::path& folder, Usage usage = Usage::All,
                                    const formats::Gunzip& gunzip = {});

}  // namespace sorus::data
