#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sorus/data/resize.h"

namespace sorus::data {

// libjpeg-turbo, loaded at run time, for what it alone offers: decoding a part of a file. It gives
// no answer for a file that is damaged or unusual, such as one in CMYK.
class Jpeg {
 public:
  // From the library at `path`, or one that it depends on. Null if none is libjpeg-turbo.
  static std::shared_ptr<const Jpeg> load(const std::string& path);

  std::optional<Box> bounds(std::span<const std::byte> file) const;
  // RGB pixels that include `wanted`, and equal those of the whole image.
  std::optional<Region> decode(std::span<const std::byte> file, Box wanted) const;

  struct Library;
  explicit Jpeg(std::shared_ptr<const Library> library) : library_(std::move(library)) {}

 private:
  std::shared_ptr<const Library> library_;
};

}  // namespace sorus::data
