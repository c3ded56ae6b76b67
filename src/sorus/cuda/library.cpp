#include "sorus/cuda/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "sorus/core/error.h"

namespace sorus::cuda {
namespace {

constinit std::atomic<const Library*> loaded[4];

}  // namespace

const Library* loaded_library(LibraryKind kind) { return loaded[static_cast<size_t>(kind)]; }

const Library& library(LibraryKind kind) {
  if (const Library* known = loaded_library(kind)) return *known;
  const std::pair<const char*, std::vector<std::string>> kinds[] = {
      {"The NVIDIA driver", {"libcuda.so.1"}},
      {"NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}},
      {"cuBLASLt", {"libcublasLt.so.13", "libcublasLt.so.12"}},
      {"cuDNN", {"libcudnn.so.9"}}};
  const auto& [name, sonames] = kinds[static_cast<size_t>(kind)];
  const char* folder = std::getenv("SORUS_CUDA_LIBRARIES");
  for (const std::string& soname : sonames) {
    const std::string path = folder != nullptr ? cat(folder, "/", soname) : soname;
    if (void* handle = dlopen(path.c_str(), RTLD_NOW)) {
      return *(loaded[static_cast<size_t>(kind)] = new Library{name, soname, path, handle});
    }
  }
  throw runtime_error(name, " was not found.");
}

void* symbol(const Library& library, const char* name) {
  if (void* found = dlsym(library.handle, name)) return found;
  throw runtime_error(library.name, " lacks the function ", name, ".");
}

}  // namespace sorus::cuda
