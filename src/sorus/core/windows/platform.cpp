// The operating system, for Windows.

#include "sorus/core/platform.h"

#include <fcntl.h>
#include <io.h>
#include <malloc.h>
#include <sys/stat.h>
#include <windows.h>
// These need windows.h first.
#include <cfgmgr32.h>
#include <psapi.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cwchar>
#include <ranges>
#include <system_error>
#include <thread>

#include "sorus/core/platform_files.h"

namespace sorus::platform {
namespace {

namespace fs = std::filesystem;

constexpr DWORD kLongestText = 32768;

thread_local std::string last_loading_failure;

// Unlike a path's conversions, these never throw.
std::string narrowed(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                   bytes.data(), static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::wstring widened(std::string_view text) {
  std::wstring units(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  units.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, units.data(), size));
  return units;
}

// In the user's language, and without its full stop.
std::string message_of(DWORD code) {
  std::wstring text(1024, L'\0');
  text.resize(FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, code, 0, text.data(), static_cast<DWORD>(text.size()), nullptr));
  text.erase(text.find_last_not_of(L". \r\n\u3002") + 1);
  return text.empty() ? "error " + std::to_string(code) : narrowed(text);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// What the library depends on may lie beside it. Windows' own order would try the current
// directory.
void* load_quietly(const fs::path& file) {
  const DWORD beside = file.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // or a damaged file opens a dialog
  void* library = LoadLibraryExW(file.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside);
  const DWORD code = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (library != nullptr) return library;
  const bool lacks_another = code == ERROR_MOD_NOT_FOUND && file.is_absolute() && is_file(file);
  last_loading_failure =
      narrowed(file.native()) + ": " +
      (lacks_another                  ? "a library that it needs is missing"
       : code == ERROR_BAD_EXE_FORMAT ? "it is damaged, or not for this processor"
                                      : message_of(code));
  return nullptr;
}

}  // namespace

void* allocate_pages(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  return _aligned_malloc(bytes, kCacheLine);
}

void release_pages(void* memory) { _aligned_free(memory); }

void* reserve_zeros(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void release_zeros(void* memory, size_t) { VirtualFree(memory, 0, MEM_RELEASE); }

std::optional<Commitment> commitment() {
  MEMORYSTATUSEX machine{.dwLength = sizeof machine};
  PROCESS_MEMORY_COUNTERS process{};
  GlobalMemoryStatusEx(&machine);
  K32GetProcessMemoryInfo(GetCurrentProcess(), &process, sizeof process);
  return Commitment{machine.ullTotalPageFile, machine.ullAvailPageFile, process.PagefileUsage};
}

int usable_processors() {
  DWORD_PTR allowed = 0;  // stays 0 for a process that spans groups of 64 processors
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  if (allowed != 0) return std::popcount(allowed);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

int64_t first_cache_bytes() {
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(1024);
  auto size = static_cast<DWORD>(parts.size() * sizeof parts[0]);
  parts.resize(GetLogicalProcessorInformation(parts.data(), &size) ? size / sizeof parts[0] : 0);
  int64_t bytes = 0;
  for (const auto& part : parts) {
    if (part.Relationship == RelationCache && part.Cache.Level == 1 &&
        part.Cache.Type == CacheData) {
      bytes = std::max<int64_t>(bytes, part.Cache.Size);
    }
  }
  return bytes;
}

std::vector<int> pci_vendors() {
  static void* const manager = load_library("cfgmgr32.dll");
  if (manager == nullptr) return {};
  const auto list = reinterpret_cast<decltype(&CM_Get_Device_ID_ListW)>(
      find_symbol(manager, "CM_Get_Device_ID_ListW"));
  std::wstring names(size_t{1} << 18, L'\0');
  constexpr ULONG kFilter = CM_GETIDLIST_FILTER_ENUMERATOR | CM_GETIDLIST_FILTER_PRESENT;
  if (list(L"PCI", names.data(), static_cast<ULONG>(names.size() - 1), kFilter) != CR_SUCCESS) {
    return {};
  }
  // Each is like "PCI\VEN_10DE&DEV_2330&...".
  constexpr std::wstring_view kMark = L"VEN_";
  std::vector<int> vendors;
  for (size_t at = names.find(kMark); at != names.npos; at = names.find(kMark, at + 1)) {
    vendors.push_back(std::wcstol(&names[at + kMark.size()], nullptr, 16));
  }
  return vendors;
}

std::optional<std::string> environment(const char* name) {
  const std::wstring key = widened(name);
  std::wstring value(GetEnvironmentVariableW(key.c_str(), nullptr, 0), L'\0');
  if (value.empty()) return std::nullopt;
  value.resize(
      GetEnvironmentVariableW(key.c_str(), value.data(), static_cast<DWORD>(value.size())));
  return narrowed(value);
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

// Windows has no fork, and handles Ctrl-C on a thread of its own.
void on_fork(void (*)(), void (*)()) {}
void in_forked_child(void (*)()) {}
void ignore_signals_on_this_thread() {}

void* load_library(const std::string& file) {
  fs::path path = widened(file);
  std::error_code ignored;
  if (path.has_parent_path()) return load_quietly(fs::absolute(path, ignored).make_preferred());
  if (void* library = load_quietly(path)) return library;
  const std::wstring folders = widened(environment("PATH").value_or(""));
  for (const auto folder : std::views::split(folders, L';')) {
    fs::path candidate = std::wstring(folder.begin(), folder.end()) / path;
    if (candidate.is_absolute() && is_file(candidate)) {
      return load_quietly(candidate.make_preferred());
    }
  }
  return nullptr;
}

void* library_if_loaded(const std::string& file) {
  HMODULE library = nullptr;
  GetModuleHandleExW(0, widened(file).c_str(), &library);
  return library;
}

void* library_holding(const void* address) {
  HMODULE library = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, static_cast<LPCWSTR>(address),
                     &library);
  return library;
}

void unload_library(void* library) { FreeLibrary(static_cast<HMODULE>(library)); }

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string library_path(void* library) {
  std::wstring path(kLongestText, L'\0');
  path.resize(GetModuleFileNameW(static_cast<HMODULE>(library), path.data(), kLongestText));
  return narrowed(path);
}

std::string loading_failure() { return last_loading_failure; }

InputFile::InputFile(const fs::path& path)
    : descriptor_(_wopen(path.c_str(), _O_RDONLY | _O_BINARY | _O_NOINHERIT)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
}

InputFile::~InputFile() { _close(descriptor_); }

size_t InputFile::read_some(uint64_t position, std::span<char> bytes) {
  const auto wanted = static_cast<unsigned>(std::min(bytes.size(), size_t{1} << 30));
  const bool is_there = _lseeki64(descriptor_, static_cast<int64_t>(position), SEEK_SET) >= 0;
  const int count = is_there ? _read(descriptor_, bytes.data(), wanted) : -1;
  if (count < 0) throw std::system_error(errno, std::generic_category());
  return count;
}

std::FILE* open_draft(const fs::path& name) {
  constexpr int kFlags = _O_CREAT | _O_EXCL | _O_WRONLY | _O_BINARY | _O_NOINHERIT;
  const int descriptor = _wopen(name.c_str(), kFlags, _S_IREAD | _S_IWRITE);
  return descriptor < 0 ? nullptr : _fdopen(descriptor, "wb");
}

int settle_draft(std::FILE* draft, const fs::path&) {
  return std::fflush(draft) == 0 && _commit(_fileno(draft)) == 0 ? 0 : errno;
}

int replace_file(const fs::path& from, const fs::path& to) {
  constexpr DWORD kLongestNapMs = 1000;
  // Virus scanners and indexers open each new file for a moment.
  for (DWORD nap = 1;; nap *= 2) {
    if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING)) return 0;
    const DWORD code = GetLastError();
    if (code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION) {
      return code == ERROR_DISK_FULL ? ENOSPC : EINVAL;
    }
    if (const DWORD kind = GetFileAttributesW(to.c_str()); kind != INVALID_FILE_ATTRIBUTES) {
      if ((kind & FILE_ATTRIBUTE_DIRECTORY) != 0) return EISDIR;
      if ((kind & FILE_ATTRIBUTE_READONLY) != 0) return EACCES;
    }
    if (nap > kLongestNapMs) return EBUSY;
    Sleep(nap);
  }
}

bool make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directory(folder, ignored);
  return fs::is_directory(folder, ignored);
}

}  // namespace sorus::platform
