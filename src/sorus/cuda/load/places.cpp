#include "sorus/cuda/load/places.h"

#include <algorithm>
#include <cstdlib>

namespace sorus::cuda {

namespace fs = std::filesystem;

std::optional<Place> only_place() {
  const char* folder = std::getenv("SORUS_CUDA_LIBRARIES");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  return Place{folder, "SORUS_CUDA_LIBRARIES"};
}

std::vector<Place> system_places() {
  std::vector<Place> places;
  std::error_code ignored;
  const auto add = [&](const fs::path& root, const char* origin) {
    for (const char* below : {"lib64", "lib"}) {
      const fs::path folder = root / below;
      const auto is_same = [&](const Place& known) {
        return fs::equivalent(known.folder, folder, ignored);
      };
      if (root.is_absolute() && fs::is_directory(folder, ignored) &&
          std::ranges::none_of(places, is_same)) {
        places.push_back({folder, origin});
      }
    }
  };

  if (const char* root = std::getenv("CONDA_PREFIX")) add(root, "conda");
  places.push_back(kSystemLoader);
  for (const char* variable : {"CUDNN_PATH", "CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) add(root, variable);
  }
  std::vector<fs::path> toolkits;
  for (const fs::path& root : fs::directory_iterator("/usr/local", ignored)) {
    if (root.filename().string().starts_with("cuda")) toolkits.push_back(root);
  }
  std::ranges::sort(toolkits);  // "cuda", the administrator's choice, comes first
  for (const fs::path& root : toolkits) add(root, "a toolkit");
  return places;
}

}  // namespace sorus::cuda
