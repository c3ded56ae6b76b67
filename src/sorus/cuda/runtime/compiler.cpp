#include "sorus/cuda/runtime/compiler.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <vector>

#include "sorus/cuda/api/nvrtc.h"
#include "sorus/cuda/load/library.h"
#include "sorus/cuda/runtime/failure.h"
#include "sorus/cuda/runtime/sources.h"

namespace sorus::cuda {
namespace {

const api::Nvrtc& nvrtc() { return functions<api::Nvrtc>(); }

void check_nvrtc(int status, std::string_view log = "") {
  if (status == api::kNvrtcSuccess) return;
  constexpr size_t kMostLogShown = 1500;
  throw library_failure(LibraryKind::Nvrtc, "compile a kernel", nvrtc().nvrtcGetErrorString(status))
      .note(log.substr(0, kMostLogShown));
}

// Only these count towards a key, so a change to one kernel leaves the others' entries valid.
void add_included_files(std::string_view text, std::vector<SourceFile>& files) {
  for (const SourceFile& file : embedded_sources()) {
    const bool is_included = text.find(cat("#include \"", file.name, "\"")) != text.npos ||
                             text.find(cat("#include <", file.name, ">")) != text.npos;
    if (!is_included || std::ranges::count(files, file.name, &SourceFile::name) > 0) continue;
    files.push_back(file);
    add_included_files(file.text, files);
  }
}

// Machine code if NVRTC knows the card, because a driver cannot read PTX that is newer than itself.
// A card that it does not know has a newer driver, which can.
struct Target {
  explicit Target(int capability) {
    int count = 0;
    check_nvrtc(nvrtc().nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check_nvrtc(nvrtc().nvrtcGetSupportedArchs(known.data()));
    const auto later = std::ranges::upper_bound(known, capability);
    const int nearest = later == known.begin() ? capability : *(later - 1);
    is_native = nearest == capability;
    option = cat("--gpu-architecture=", is_native ? "sm_" : "compute_", nearest);
  }

  bool is_native;
  std::string option;
};

std::vector<const char*> options_for(const Target& target) {
  // Without the third, a file in the user's working directory could take a header's place.
  std::vector options{"--std=c++20", "--device-as-default-execution-space", "--no-source-include",
                      target.option.c_str()};
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc().nvrtcVersion(&major, &minor));
  if (major * 100 + minor >= 1204) options.push_back("--minimal");  // starts faster
  return options;
}

std::string fetch(api::Program program, int (*get_size)(api::Program, size_t*),
                  int (*get)(api::Program, char*)) {
  size_t size = 0;
  check_nvrtc(get_size(program, &size));
  std::string bytes(size, '\0');
  check_nvrtc(get(program, bytes.data()));
  return bytes;
}

}  // namespace

Compiled compile(const std::string& program, int capability, bool reports_resources) {
  const Target target(capability);
  std::vector<const char*> options = options_for(target);
  if (reports_resources) options.push_back("--ptxas-options=--verbose");
  std::vector<SourceFile> files;
  add_included_files(program, files);
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : files) {
    names.push_back(name);
    texts.push_back(text);
  }

  const api::Nvrtc& calls = nvrtc();
  api::Program handle = nullptr;
  check_nvrtc(calls.nvrtcCreateProgram(&handle, program.c_str(), "kernel.cu",
                                       static_cast<int>(files.size()), texts.data(), names.data()));
  const std::unique_ptr<api::Program, int (*)(api::Program*)> owner(&handle,
                                                                    calls.nvrtcDestroyProgram);
  int status = 0;
  {
    const HostUnlocked unlocked;
    status = calls.nvrtcCompileProgram(handle, static_cast<int>(options.size()), options.data());
  }
  std::string log = fetch(handle, calls.nvrtcGetProgramLogSize, calls.nvrtcGetProgramLog);
  std::erase(log, '\0');
  check_nvrtc(status, log);
  return {target.is_native ? fetch(handle, calls.nvrtcGetCUBINSize, calls.nvrtcGetCUBIN)
                           : fetch(handle, calls.nvrtcGetPTXSize, calls.nvrtcGetPTX),
          log};
}

std::string compilation_key(const std::string& program, int capability) {
  const Library& compiler = library(LibraryKind::Nvrtc);
  std::string key = cat(compiler.path, " ", compiler.version, " ", program);
  const Target target(capability);
  for (const char* option : options_for(target)) key += option;
  std::vector<SourceFile> files;
  add_included_files(program, files);
  for (const SourceFile& file : files) key += file.text;
  return key;
}

}  // namespace sorus::cuda
