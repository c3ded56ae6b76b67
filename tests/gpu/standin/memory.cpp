// Device and pinned memory. See Note [Closed memory].
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "driver.h"

namespace standin {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kAlignment = 256;     // what cuMemAlloc promises, and all that it gives here
constexpr size_t kChunk = 64 * kPage;  // the unit that is opened, and poisoned when it first is
constexpr size_t kCanarySize = 256;
constexpr char kCanary = 0x5A;

enum class Chunk : uint8_t { fresh, closed, open };

// The mapping is: a guard page, a canary, the data, a canary, the rest of that page, a guard page.
struct Allocation {
  char* mapping;
  size_t mapping_size;
  char* data;
  size_t size;
  CUcontext context;  // null for pinned host memory
  unsigned flags;
  std::vector<Chunk> chunks;
  bool open = false;

  char* pages() const { return mapping + kPage; }
  size_t pages_size() const { return mapping_size - 2 * kPage; }
  size_t chunk_of(const char* address) const { return (address - pages()) / kChunk; }
};

auto& allocations = *new std::map<const char*, Allocation>;  // by the mapping's start
auto& open_allocations = *new std::vector<Allocation*>;
thread_local bool accessing = false;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

Allocation* allocation_near(const void* pointer) {
  auto* address = static_cast<const char*>(pointer);
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return nullptr;
  Allocation& found = std::prev(next)->second;
  return address < found.mapping + found.mapping_size ? &found : nullptr;
}

Allocation& holder_of(CUcontext context, const void* pointer, size_t size, const char* what) {
  Allocation* found = allocation_near(pointer);
  REQUIRE(found, "%s at %p is in no allocation: it is pageable host memory, freed, or far out.",
          what, pointer);
  ptrdiff_t offset = static_cast<const char*>(pointer) - found->data;
  REQUIRE(offset >= 0 && size <= found->size && size_t(offset) <= found->size - size,
          "%s of %zu bytes at offset %td is outside its allocation of %zu bytes.", what, size,
          offset, found->size);
  REQUIRE(!context || !found->context || found->context == context,
          "%s at %p is on card %d, but the work runs on card %d.", what, pointer,
          found->context->ordinal, context->ordinal);
  return *found;
}

Allocation* allocate(size_t size, CUcontext context, unsigned flags) {
  size_t mapping_size = round_up(kAlignment + size + kCanarySize, kPage) + 2 * kPage;
  void* mapped =
      mmap(nullptr, mapping_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* mapping = static_cast<char*>(mapped);
  Allocation& made = allocations[mapping];
  made = {mapping, mapping_size, mapping + kPage + kAlignment, size, context, flags};
  made.chunks.resize(round_up(made.pages_size(), kChunk) / kChunk, Chunk::fresh);
  return &made;
}

void release(const void* pointer, bool pinned) {
  Allocation* found = allocation_near(pointer);
  REQUIRE(found && found->data == pointer && !found->context == pinned,
          "%p is not the start of a live allocation of this kind.", pointer);
  // Drivers wait for the card here.
  synchronize(pinned ? current_context() : found->context);
  if (!pinned) found->context->allocated -= round_up(found->size, 2 * kAlignment);
  char* mapping = found->mapping;
  munmap(mapping, found->mapping_size);
  allocations.erase(mapping);
}

// Calls `visit(begin, end)` for the parts of both canaries that lie in a chunk.
template <class Visit>
void for_canaries(const Allocation& allocation, size_t chunk, Visit visit) {
  char* start = allocation.pages() + chunk * kChunk;
  for (char* canary : {allocation.data - kCanarySize, allocation.data + allocation.size}) {
    char* begin = std::max(canary, start);
    char* end = std::min(canary + kCanarySize, start + kChunk);
    if (begin < end) visit(begin, end);
  }
}

void open_chunk(Allocation& allocation, size_t chunk) {
  Chunk state = std::exchange(allocation.chunks[chunk], Chunk::open);
  if (state == Chunk::open) return;
  char* start = allocation.pages() + chunk * kChunk;
  size_t size = std::min(kChunk, allocation.pages_size() - chunk * kChunk);
  REQUIRE(mprotect(start, size, PROT_READ | PROT_WRITE) == 0,
          "the host has no mappings left for the stand-in (vm.max_map_count).");
  if (allocation.context && !std::exchange(allocation.open, true)) {
    open_allocations.push_back(&allocation);
  }
  if (state != Chunk::fresh) return;
  poison(start, size);
  for_canaries(allocation, chunk, [](char* begin, char* end) { std::fill(begin, end, kCanary); });
}

void check_canaries(const Allocation& allocation, size_t chunk) {
  if (allocation.chunks[chunk] != Chunk::open) return;
  for_canaries(allocation, chunk, [&](const char* begin, const char* end) {
    REQUIRE(*begin == kCanary && memcmp(begin, begin + 1, end - begin - 1) == 0,
            "a write is outside its allocation of %zu bytes.", allocation.size);
  });
}

}  // namespace

size_t free_memory(const CUctx_st& context) {
  size_t total = number("MEMORY");
  return total - std::min(total, total / 64 + number("MEMORY_HELD") + context.allocated);
}

void check_extent(CUcontext context, const void* pointer, size_t size, const char* what) {
  holder_of(context, pointer, size, what);
}

Residence residence_of(const void* pointer) {
  Allocation* found = allocation_near(pointer);
  return !found ? Residence::pageable : found->context ? Residence::device : Residence::pinned;
}

void begin_access() { accessing = true; }

bool is_accessing() { return accessing; }

std::span<const char> open_memory(CUcontext context, const void* pointer, size_t size,
                                  const char* what) {
  Allocation& holder = holder_of(context, pointer, size, what);
  auto* address = static_cast<const char*>(pointer);
  size_t first = holder.chunk_of(address), last = holder.chunk_of(address + size - (size > 0));
  for (size_t chunk = first; chunk <= last; ++chunk) open_chunk(holder, chunk);
  return {std::max(holder.data, holder.pages() + first * kChunk),
          std::min(holder.data + holder.size, holder.pages() + (last + 1) * kChunk)};
}

// Kernels' accesses are checked one by one. The canaries catch those that the compiler does not
// instrument, such as a struct that a function returns into memory.
void end_access() {
  accessing = false;
  for (const Allocation* allocation : open_allocations) {
    check_canaries(*allocation, 0);
    size_t last = allocation->chunk_of(allocation->data + allocation->size);
    if (last != 0) check_canaries(*allocation, last);
  }
}

void close_memory() {
  for (Allocation* allocation : open_allocations) {
    mprotect(allocation->pages(), allocation->pages_size(), PROT_NONE);
    std::ranges::replace(allocation->chunks, Chunk::open, Chunk::closed);
    allocation->open = false;
  }
  open_allocations.clear();
}

extern "C" {

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  ENTER_DRIVER();
  out(free) = free_memory(*current_context());
  out(total) = number("MEMORY");
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t size) {
  ENTER_DRIVER();
  call.size = size;
  REQUIRE(size > 0, "the size is zero.");
  CUcontext context = current_context();
  Allocation* made = size <= free_memory(*context) ? allocate(size, context, 0) : nullptr;
  if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
  context->allocated += round_up(size, 2 * kAlignment);
  out(pointer) = reinterpret_cast<CUdeviceptr>(made->data);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr pointer) {
  ENTER_DRIVER();
  current_context();
  release(reinterpret_cast<void*>(pointer), false);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  ENTER_DRIVER();
  call.size = size;
  current_context();
  REQUIRE(size > 0, "the size is zero.");
  REQUIRE(flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED, "%u holds an unknown flag.", flags);
  Allocation* made = allocate(size, nullptr, flags);
  if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
  madvise(made->mapping, made->mapping_size, MADV_DONTFORK);  // a child cannot count on it
  open_memory(nullptr, made->data, size, "");
  out(pointer) = made->data;
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* result, void* pointer, unsigned flags) {
  ENTER_DRIVER();
  REQUIRE(flags == 0, "the flags are %u, and must be 0.", flags);
  REQUIRE(holder_of(current_context(), pointer, 1, "the pointer").flags & CU_MEMHOSTALLOC_DEVICEMAP,
          "%p was not allocated with CU_MEMHOSTALLOC_DEVICEMAP.", pointer);
  out(result) = reinterpret_cast<CUdeviceptr>(pointer);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* pointer) {
  ENTER_DRIVER();
  release(pointer, true);
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
