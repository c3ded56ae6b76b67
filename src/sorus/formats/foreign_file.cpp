#include "sorus/formats/foreign_file.h"

#include <algorithm>
#include <array>

namespace sorus::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  ForeignFile file;
};

constexpr std::string_view kConvert =
    "read it with the library that wrote it, and give a dict of its arrays to save_checkpoint.";
constexpr std::string_view kResave =
    "convert it in Python, where load_checkpoint reads it and save_checkpoint writes a .ckpt.";
constexpr ForeignFile kWebPage{"an HTML or XML page, as a failed download leaves",
                               "download it again, from a direct link to the file."};

constexpr std::array<Signature, 8> kSignatures{{
    {0, "PK\x03\x04", {"a zip archive, as PyTorch's torch.save writes", kResave}},
    {0, "\x80\x02\x8a\x0a", {"a pickle from an old PyTorch", kResave}},
    {4, "\0\0\0\0{\""sv, {"a safetensors file", kResave}},
    {0, "\x89HDF", {"an HDF5 file, as Keras writes", kConvert}},
    {0, "\x93NUMPY", {"a NumPy array", kConvert}},
    {0, "\x1f\x8b", {"compressed with gzip", "unpack it first."}},
    {0,
     "version https://git-lfs",
     {"a Git LFS pointer, which only names the real file",
      "run `git lfs pull` in its repository."}},
    {1,
     "\x5e\x3a\x7f",
     {"encrypted by MindSpore", "load it with its key in MindSpore, and save it without one."}},
}};

bool is_web_page(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n\xef\xbb\xbf"), start.size()));
  return std::ranges::any_of(std::array{"<!", "<html", "<HTML", "<?xml"},
                             [&](const char* opening) { return start.starts_with(opening); });
}

}  // namespace

std::optional<ForeignFile> recognise_foreign_file(std::string_view start) {
  for (const auto& [offset, bytes, file] : kSignatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes)) return file;
  }
  return is_web_page(start) ? std::optional(kWebPage) : std::nullopt;
}

}  // namespace sorus::formats
