#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base.h"

namespace standin {

// A temporary folder.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "standin-XXXXXX";
    REQUIRE(mkdtemp(name.data()), "the folder %s cannot be made.", name.c_str());
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }

  std::filesystem::path write(const std::string& name, std::string_view content) const {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    REQUIRE(std::ofstream(file) << content << std::flush, "%s cannot be written.", file.c_str());
    return file;
  }

  std::string read(const std::string& name) const {
    std::string content(std::filesystem::file_size(path_ / name), '\0');
    std::ifstream(path_ / name).read(content.data(), std::ssize(content));
    return content;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace standin
