#pragma once

#include <filesystem>
#include <memory>

#include "sorus/data/files.h"

namespace sorus::data {

// Read the binary files of a folder into memory, in the order of their names. The first column is
// "image" (uint8; 32, 32, 3). Then comes "label", or for CIFAR-100 "coarse_label" and "fine_label"
// (uint32).
std::shared_ptr<const Source> cifar10(const std::filesystem::path& folder,
                                      Usage usage = Usage::All);
std::shared_ptr<const Source> cifar100(const std::filesystem::path& folder,
                                       Usage usage = Usage::All);

}  // namespace sorus::data
