// The operating system, for Linux and macOS.

#include "sorus/core/platform.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <link.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

#include "sorus/core/platform_files.h"

namespace sorus::platform {
namespace {

namespace fs = std::filesystem;

// Processors' worth of time that a container may use, or 0 if it is not limited.
double cgroup_quota() {
  double quota = 0;
  double period = 0;
  if (std::ifstream version2("/sys/fs/cgroup/cpu.max"); version2) {
    version2 >> quota >> period;  // "max" does not parse, and leaves both at 0
  } else {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

std::string handle_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

std::FILE* open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return nullptr;
  const bool can_be_named = access(handle_of(descriptor).c_str(), F_OK) == 0;
  if (std::FILE* file = can_be_named ? fdopen(descriptor, "wb") : nullptr) return file;
  close(descriptor);
#endif
  return nullptr;
}

}  // namespace

void* allocate_pages(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release_pages(void* memory) { std::free(memory); }

void* reserve_zeros(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void release_zeros(void* memory, size_t bytes) { munmap(memory, bytes); }

std::optional<Commitment> commitment() { return std::nullopt; }

int usable_processors() {
  auto count = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    count = CPU_COUNT(&allowed);
  }
#endif
  if (const double quota = cgroup_quota(); quota > 0) {
    count = std::min(count, static_cast<int>(std::ceil(quota)));
  }
  return std::max(count, 1);
}

int64_t first_cache_bytes() {
#ifdef _SC_LEVEL1_DCACHE_SIZE
  return std::max<int64_t>(sysconf(_SC_LEVEL1_DCACHE_SIZE), 0);
#else
  return 0;
#endif
}

std::vector<int> pci_vendors() { return {}; }

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

int process_id() { return getpid(); }

void on_fork(void (*before)(), void (*after)()) { pthread_atfork(before, after, after); }

void in_forked_child(void (*after)()) { pthread_atfork(nullptr, nullptr, after); }

void ignore_signals_on_this_thread() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

void* load_library(const std::string& file) {
#ifdef __APPLE__
  // Its loader would try the current directory.
  if (file.find('/') == std::string::npos) return load_library("/usr/lib/" + file);
#endif
  return dlopen(file.c_str(), RTLD_LAZY);
}

void* library_if_loaded(const std::string& file) {
  return dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

void* library_holding(const void* address) {
  Dl_info place;
  return dladdr(address, &place) != 0 ? library_if_loaded(place.dli_fname) : nullptr;
}

void unload_library(void* library) { dlclose(library); }

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::string library_path([[maybe_unused]] void* library) {
#ifdef __linux__
  const link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0) return map->l_name;
#endif
  return "";
}

std::string loading_failure() {
  const char* reason = dlerror();
  return reason != nullptr ? reason : "";
}

InputFile::InputFile(const fs::path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
}

InputFile::~InputFile() { close(descriptor_); }

// NOLINTNEXTLINE(readability-make-member-function-const): on Windows it moves the file's position
size_t InputFile::read_some(uint64_t position, std::span<char> bytes) {
  const size_t wanted = std::min(bytes.size(), size_t{1} << 30);  // macOS refuses 2 GiB
  for (;;) {
    const ssize_t count = pread(descriptor_, bytes.data(), wanted, static_cast<off_t>(position));
    if (count >= 0) return count;
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
  }
}

std::FILE* open_draft(const fs::path& name) {
  std::FILE* nameless = open_nameless(name.parent_path());
  return nameless != nullptr ? nameless : std::fopen(name.c_str(), "wbx");
}

int settle_draft(std::FILE* draft, const fs::path& name) {
  if (std::fflush(draft) != 0 || fsync(fileno(draft)) != 0) return errno;
  if (access(name.c_str(), F_OK) == 0) return 0;
  const std::string handle = handle_of(fileno(draft));
  return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0 ? 0
                                                                                          : errno;
}

int replace_file(const fs::path& from, const fs::path& to) {
  return std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

bool make_private_folder(const fs::path& folder) {
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace sorus::platform
