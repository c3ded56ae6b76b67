#pragma once

// The engine's calls to the operating system are here, in platform_files.h and in faults.h. The
// folders `posix` and `windows` implement them. All text is UTF-8.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sorus::platform {

#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// Memory aligned to a cache line, in huge pages where they pay. Null if there is none left.
void* allocate_pages(size_t bytes);
void release_pages(void* memory);
// Zeros that take no memory until they are written. Null if the address space is full.
void* reserve_zeros(size_t bytes);
void release_zeros(void* memory, size_t bytes);

struct Commitment {
  uint64_t total;
  uint64_t free;
  uint64_t own;
};
// The account of a system that promises no more memory than it has. Nothing from the others.
std::optional<Commitment> commitment();

// The processors that this process may really use: its affinity mask and its cgroup quota.
int usable_processors();
// The size of a core's first data cache, or 0 if the system does not tell.
int64_t first_cache_bytes();
// The vendor of each PCI device, from a system that does not list them in files.
std::vector<int> pci_vendors();

// Unlike std::getenv on Windows, this sees what the host has set through another C library.
std::optional<std::string> environment(const char* name);

int process_id();
// Registers what to do just before a fork, and afterwards in both processes.
void on_fork(void (*before)(), void (*after)());
void in_forked_child(void (*after)());
// Leaves the process's signals to its other threads.
void ignore_signals_on_this_thread();

// Shared libraries. A name without a folder is sought where the system keeps them, and never in the
// current directory. On failure, the result is null and `loading_failure` says why.
void* load_library(const std::string& file);
void* library_if_loaded(const std::string& file);
void* library_holding(const void* address);
void unload_library(void* library);
void* find_symbol(void* library, const char* name);
// Empty on macOS.
std::string library_path(void* library);
std::string loading_failure();

}  // namespace sorus::platform
