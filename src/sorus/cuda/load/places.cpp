#include "sorus/cuda/load/places.h"

#include <algorithm>
#include <functional>
#include <sstream>
#include <utility>

#include "sorus/core/platform.h"
#include "sorus/core/platform_files.h"

namespace sorus::cuda {
namespace {

namespace fs = std::filesystem;

fs::path folder_in(const char* variable) {
  return platform::path_of(platform::environment(variable).value_or(""));
}

std::vector<fs::path> entries_of(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> entries;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.filename().string().starts_with(prefix)) entries.push_back(entry);
  }
  std::ranges::sort(entries);
  return entries;
}

// (12, 9) for a folder named "v12.9" or "12.9".
std::pair<int, int> version_of(const fs::path& folder) {
  const std::string name = folder.filename().string();
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(name.substr(name.starts_with('v') ? 1 : 0)) >> version.first >> dot >>
      version.second;
  return version;
}

// The newest comes first.
[[maybe_unused]] std::vector<fs::path> versions_in(const fs::path& folder) {
  std::vector<fs::path> versions = entries_of(folder, "");
  std::erase_if(versions, [](const fs::path& entry) { return version_of(entry).first == 0; });
  std::ranges::stable_sort(versions, std::greater(), version_of);
  return versions;
}

class Places {
 public:
  void add_loader() { list.push_back(kSystemLoader); }

  void add_installation(const fs::path& root, const char* origin) {
    if constexpr (platform::kIsWindows) {
      add_programs(root / "bin", origin);
      // cuDNN's installer makes a folder for each version of CUDA.
      for (const fs::path& folder : versions_in(root / "bin")) {
        add_programs(folder, origin, version_of(folder).first);
      }
    } else {
      for (const char* below : {"lib64", "lib"}) add({root / below, origin});
    }
  }

  std::vector<Place> list;

 private:
  void add_programs(const fs::path& folder, const char* origin, std::optional<int> cuda = {}) {
    add({folder / "x64", origin, cuda});  // since CUDA 13
    add({folder, origin, cuda});
  }

  void add(Place place) {
    std::error_code ignored;
    const auto is_same = [&](const Place& known) {
      return fs::equivalent(known.folder, place.folder, ignored);
    };
    if (place.folder.is_absolute() && fs::is_directory(place.folder, ignored) &&
        std::ranges::none_of(list, is_same)) {
      list.push_back(std::move(place));
    }
  }
};

}  // namespace

std::optional<Place> only_place() {
  const fs::path folder = folder_in("SORUS_CUDA_LIBRARIES");
  if (folder.empty()) return std::nullopt;
  return Place{folder, "SORUS_CUDA_LIBRARIES"};
}

std::vector<Place> system_places() {
  Places places;
  const fs::path conda = folder_in("CONDA_PREFIX");
  places.add_installation(platform::kIsWindows ? conda / "Library" : conda, "conda");
  places.add_loader();
  for (const char* variable : {"CUDNN_PATH", "CUDA_HOME", "CUDA_PATH"}) {
    places.add_installation(folder_in(variable), variable);
  }
  if constexpr (platform::kIsWindows) {
    const fs::path programs = folder_in("ProgramFiles");
    for (const fs::path& root : versions_in(programs / "NVIDIA GPU Computing Toolkit" / "CUDA")) {
      places.add_installation(root, "a toolkit");
    }
    for (const fs::path& root : versions_in(programs / "NVIDIA" / "CUDNN")) {
      places.add_installation(root, "cuDNN's installer");
    }
  } else {
    // "cuda", the administrator's choice, comes first.
    for (const fs::path& root : entries_of("/usr/local", "cuda")) {
      places.add_installation(root, "a toolkit");
    }
  }
  return std::move(places.list);
}

}  // namespace sorus::cuda
