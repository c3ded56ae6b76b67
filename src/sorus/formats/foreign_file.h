#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace sorus::formats {

// A kind of file that people mistake for a checkpoint.
struct ForeignFile {
  std::string_view kind;  // continues "It is "
  std::string_view fix;
};

inline constexpr size_t kSignatureBytes = 64;

// Recognises one by its first `kSignatureBytes`.
std::optional<ForeignFile> recognise_foreign_file(std::string_view start);

}  // namespace sorus::formats
