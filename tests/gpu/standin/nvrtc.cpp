// NVRTC, which here compiles a program into a shared object for the host.
#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <regex.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <sstream>

#include "execution.h"
#include "scratch.h"

struct _nvrtcProgram {
  std::string source;
  std::map<std::string, std::string> headers;
  std::string log;
  standin::ImageHeader header{};
  std::string object;
};

namespace standin {
namespace {

using Words = std::vector<std::string>;

Handles<_nvrtcProgram> programs("program");

std::vector<int> supported_architectures() {
  Version toolkit = version("TOOLKIT");
  if (toolkit.major >= 13) return {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
  std::vector<int> known = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};
  if (toolkit >= Version{12, 8}) known.insert(known.end(), {100, 101, 120});
  if (toolkit >= Version{12, 9}) known.insert(known.end(), {103, 121});
  std::ranges::sort(known);
  return known;
}

bool read_architecture(const std::string& name, ImageHeader& header) {
  header.is_ptx = name.starts_with("compute_");
  for (int known : supported_architectures()) {
    header.architecture = {known / 10, known % 10};
    if (name == (header.is_ptx ? "compute_" : "sm_") + std::to_string(known)) return true;
  }
  return false;
}

// Returns whether the option is valid, and adds what it means for the host's compiler.
bool read_option(const std::string& option, ImageHeader& header, Words& flags) {
  Words without_effect = split(
      "-default-device --device-as-default-execution-space -lineinfo --generate-line-info -w "
      "--disable-warnings -diag-suppress --diag-suppress -minimal --minimal --no-source-include",
      ' ');
  std::string name = option.substr(0, option.find('='));
  std::string value = option.substr(std::min(option.size(), name.size() + 1));
  if (name == "-arch" || name == "--gpu-architecture") return read_architecture(value, header);
  if (name == "-std" || name == "--std") return value == "c++20";  // the prelude needs it
  if (name == "-fmad" || name == "--fmad") {
    if (value == "false") flags.emplace_back("-ffp-contract=off");
    return value == "false" || value == "true";
  }
  if (option.starts_with("-D")) flags.push_back(option);
  return option.starts_with("-D") || std::ranges::count(without_effect, name) != 0;
}

// Before each extern "C" kernel of the program's own source, declares it and defines its `Kernel`.
std::string with_kernels_described(const std::string& source) {
  regex_t pattern;
  regcomp(
      &pattern,
      R"(extern\s+"C"\s+__global__\s+void\s+(__launch_bounds__\(([^)]*)\)\s*)?(\w+)\s*\([^{;]*)",
      REG_EXTENDED);
  std::ostringstream text;
  const char* rest = source.c_str();
  regmatch_t match[4];
  for (; regexec(&pattern, rest, 4, match, 0) == 0; rest += match[0].rm_eo) {
    auto group = [&](int i) {
      return match[i].rm_so < 0 ? "" : std::string(rest + match[i].rm_so, rest + match[i].rm_eo);
    };
    std::string entry = "standin::Entry<" + group(3) + ">::";
    text << std::string_view(rest, match[0].rm_eo)
         << R"(; extern "C" [[gnu::visibility("default")]] const standin::Kernel standin_kernel_)"
         << group(3) << '{' << entry << "run, " << entry << "parameters, standin::max_threads("
         << group(2) << ")}; " << group(0);
  }
  regfree(&pattern);
  return text.str() + rest;
}

// Runs a tool in the folder, with its messages going to the file "log".
bool run_tool(const Scratch& scratch, Words command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, scratch.path().c_str());
  posix_spawn_file_actions_addopen(&actions, 2, "log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string path = "PATH=" + std::filesystem::path(STANDIN_LINKER).parent_path().string();
  char* environment[] = {path.data(), nullptr};
  pid_t child = 0;
  int failure = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environment);
  REQUIRE(failure == 0, "%s cannot be run: %s.", arguments[0], strerror(failure));
  posix_spawn_file_actions_destroy(&actions);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

bool compile(_nvrtcProgram& program, const Words& flags) {
  Dl_info self;
  dladdr(&programs, &self);
  std::filesystem::path library = std::filesystem::canonical(self.dli_fname);
  Scratch scratch;
  for (const auto& [name, text] : program.headers) scratch.write("include/" + name, text);
  scratch.write("program.cpp", with_kernels_described(program.source));
  Words compiler = split(
      "-std=c++20 -O1 -w -nostdinc -Iinclude -fPIC -fvisibility=hidden -fno-exceptions -fno-rtti "
      "-fno-gnu-unique -fno-threadsafe-statics -fno-asynchronous-unwind-tables "
      "-fno-stack-protector -fno-strict-aliasing -fno-math-errno -fno-plt "
      "-fsanitize=thread,alignment -fsanitize-undefined-trap-on-error "
      "--param=tsan-instrument-func-entry-exit=0 -pipe -c program.cpp",
      ' ');
  compiler.insert(compiler.begin(),
                  {STANDIN_COMPILER, "-include", library.parent_path() / "prelude.h"});
  compiler.insert(compiler.end(), flags.begin(), flags.end());
  bool built = run_tool(scratch, compiler) &&
               run_tool(scratch, {STANDIN_LINKER, "-shared", "-s", "-znoseparate-code", "-znorelro",
                                  "--wrap=memcpy", "--wrap=memset", "--wrap=__tls_get_addr",
                                  "program.o", library, "-o", "program.so"});
  program.log = scratch.read("log");
  if (built) program.object = scratch.read("program.so");
  return built;
}

// PTX ends in a zero byte, which its size counts. There is no cubin for a virtual architecture.
std::string image_of(const _nvrtcProgram& program, bool as_ptx) {
  REQUIRE(!program.object.empty(), "the program has not been compiled.");
  if (program.header.is_ptx && !as_ptx) return "";
  ImageHeader header = program.header;
  strcpy(header.magic, ImageHeader::kMagic);
  header.is_ptx = as_ptx;
  header.toolkit = version("TOOLKIT");
  header.size = program.object.size();
  header.hash = std::hash<std::string_view>()(program.object);
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + program.object +
         std::string(as_ptx, '\0');
}

}  // namespace

extern "C" {

const char* nvrtcGetErrorString(nvrtcResult result) {
  switch (result) {
#define ROW(status) \
  case status:      \
    return #status
    ROW(NVRTC_SUCCESS);
    ROW(NVRTC_ERROR_OUT_OF_MEMORY);
    ROW(NVRTC_ERROR_PROGRAM_CREATION_FAILURE);
    ROW(NVRTC_ERROR_INVALID_INPUT);
    ROW(NVRTC_ERROR_INVALID_PROGRAM);
    ROW(NVRTC_ERROR_INVALID_OPTION);
    ROW(NVRTC_ERROR_COMPILATION);
    ROW(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
    ROW(NVRTC_ERROR_INTERNAL_ERROR);
#undef ROW
    default:
      return "NVRTC_ERROR unknown";
  }
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  ENTER(nvrtcResult);
  out(major) = version("TOOLKIT").major;
  out(minor) = version("TOOLKIT").minor;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  ENTER(nvrtcResult);
  out(count) = int(supported_architectures().size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  ENTER(nvrtcResult);
  std::ranges::copy(supported_architectures(), &out(architectures));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int header_count, const char* const* headers,
                               const char* const* names) {
  ENTER(nvrtcResult);
  REQUIRE(source && (header_count == 0 || (headers && names)), "a source or a header is null.");
  _nvrtcProgram& made = *(out(program) = programs.add({source}));
  for (int i = 0; i < header_count; ++i) made.headers.emplace(names[i], headers[i]);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  ENTER(nvrtcResult);
  programs.destroy(std::exchange(out(program), nullptr));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
  ENTER(nvrtcResult);
  _nvrtcProgram& program = programs[handle];
  // NVRTC fuses products with sums, so results differ from the CPU's in their last bits.
  Words flags = {"-ffp-contract=fast", "-fexpensive-optimizations"};
  if (__builtin_cpu_supports("fma")) flags.emplace_back("-mfma");
  read_architecture("compute_" + std::to_string(supported_architectures()[0]), program.header);
  for (std::string option : std::span(options, count)) {
    if (read_option(option, program.header, flags)) continue;
    program.log = "nvrtc: error: invalid or unrecognized option " + option + "\n";
    return NVRTC_ERROR_INVALID_OPTION;
  }
  call.lock.unlock();
  bool built = compile(program, flags);
  call.lock.lock();
  return built ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

#define DEFINE_RESULT(Name, bytes)                                         \
  nvrtcResult nvrtcGet##Name##Size(nvrtcProgram program, size_t* length) { \
    ENTER(nvrtcResult);                                                    \
    out(length) = (bytes).size();                                          \
    return NVRTC_SUCCESS;                                                  \
  }                                                                        \
  nvrtcResult nvrtcGet##Name(nvrtcProgram program, char* result) {         \
    ENTER(nvrtcResult);                                                    \
    std::ranges::copy(bytes, &out(result));                                \
    return NVRTC_SUCCESS;                                                  \
  }
DEFINE_RESULT(ProgramLog, programs[program].log + '\0')
DEFINE_RESULT(CUBIN, image_of(programs[program], false))
DEFINE_RESULT(PTX, image_of(programs[program], true))
#undef DEFINE_RESULT

}  // extern "C"
}  // namespace standin
