#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <vector>

namespace sorus {

struct MemoryStats {
  size_t in_use = 0;
  size_t peak_in_use = 0;
  size_t cached = 0;
  size_t peak_reserved = 0;  // in use and cached together
};

// Keeps freed blocks for reuse, so that a training step faults in no new pages. The most recently
// freed block, still warm in the cache, is handed out first. When a request finds no block and the
// cache holds twice the peak use, the cache is dropped: ever-changing shapes cannot grow it for
// ever.
class CachingAllocator {
 public:
  // `acquire` returns null when it has no memory.
  CachingAllocator(void* (*acquire)(size_t), void (*give_back)(void*))
      : acquire_(acquire), give_back_(give_back) {}
  ~CachingAllocator() { empty_cache(); }
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;

  // Null if there is no memory, even with the cache emptied.
  void* allocate(size_t bytes);
  void release(void* block, size_t bytes);
  void empty_cache();
  MemoryStats stats();
  void reset_peak_in_use();
  void reset_peak_reserved();

  // To be held across a fork, so that the child does not inherit it locked.
  std::mutex& mutex() { return mutex_; }

 private:
  void drop_cached_blocks();

  void* (*acquire_)(size_t);
  void (*give_back_)(void*);
  std::mutex mutex_;
  std::array<std::vector<void*>, 512> free_blocks_;  // by size class
  MemoryStats stats_;
};

CachingAllocator& host_allocator();

}  // namespace sorus
