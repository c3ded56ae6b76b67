#pragma once

// What the readers of files share, and the source whose rows are whole files.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sorus/data/source.h"

namespace sorus::data {

// Which of a dataset's files to read.
enum class Usage : uint8_t { All, Train, Test };

// The columns are "image", a file's bytes, and "label" (int32). A file is read with its row.
std::shared_ptr<const Source> file_source(std::vector<std::string> files,
                                          const std::vector<int32_t>& labels);

// A regular file's bytes, as uint8. A file of over 2 GiB is refused.
Tensor read_file(const std::filesystem::path& file);

bool is_folder(const std::filesystem::path& path);
// `holding` continues "the folder that holds".
void require_folder(const std::filesystem::path& folder, std::string_view holding);
// Sorted, without hidden ones such as macOS's "._train.bin".
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
// A note that names a folder's first entries.
std::string contents(const std::filesystem::path& folder);

}  // namespace sorus::data
