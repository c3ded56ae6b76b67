#pragma once

// Note [A block has one stream]
// Work is queued long before it runs, so memory is in use after the host has let go of it. Each
// block therefore belongs to the stream that used it last. On that stream it can be reused at once,
// since the queue keeps the order. Any other stream first waits for that one, and takes the block
// over. The same rule orders all uses of a live tensor, so a program cannot race across streams.

#include <cstddef>
#include <map>
#include <mutex>
#include <set>

#include "sorus/cuda/runtime/stream.h"

namespace sorus::cuda {

struct DeviceMemoryStats {
  size_t in_use = 0;
  size_t peak_in_use = 0;
  size_t reserved = 0;  // taken from the driver: in use, or kept for reuse
  size_t peak_reserved = 0;
};

// Takes large segments from the driver, whose own calls are slow and wait for the card, and splits
// and merges blocks within them. With SORUS_GPU_CACHING=0, each block is an allocation of exactly
// its size, so that a sanitizer sees where it ends.
class DeviceAllocator {
 public:
  // With a `source`, it takes its segments from there, and keeps them all until its end.
  explicit DeviceAllocator(Gpu& gpu, DeviceAllocator* source = nullptr);
  ~DeviceAllocator();
  DeviceAllocator(const DeviceAllocator&) = delete;
  DeviceAllocator& operator=(const DeviceAllocator&) = delete;

  // Aligned to 256 bytes. Null if there is no room, even after the cache has been given back.
  void* allocate(size_t bytes, Stream& stream);
  void release(void* memory) noexcept;
  // Whether the address lies in one of its segments.
  bool holds(const void* address);
  // Hands the block around `address` to `stream`. Other libraries' memory counts as one block.
  void claim(const void* address, Stream& stream);

  void empty_cache();
  DeviceMemoryStats stats();
  void reset_peak_in_use();
  void reset_peak_reserved();

 private:
  struct Block {
    api::Address segment;
    size_t size;
    Stream* stream;
    bool is_small;  // small blocks have segments of their own, so they cannot pin down large ones
    bool is_free = false;
  };
  using Blocks = std::map<api::Address, Block>;

  // Ordered for a best fit.
  struct Vacancy {
    bool is_small;
    uintptr_t stream;
    size_t size;
    api::Address address;
    auto operator<=>(const Vacancy&) const = default;
  };

  static Vacancy vacancy_of(Blocks::const_iterator block);
  Blocks::iterator find_vacant(size_t size, Stream& stream);
  api::Address take_segment(size_t size, Stream& stream);
  Blocks::iterator grow(size_t wanted, size_t size, Stream& stream);
  void occupy(Blocks::iterator block, size_t size, Stream& stream);
  void vacate(Blocks::iterator block);
  void give_back_segments();

  Gpu& gpu_;
  DeviceAllocator* source_;
  bool is_caching_;
  std::recursive_mutex mutex_;  // making an error runs the host, which may free tensors
  Blocks blocks_;
  Stream* stream_of_foreign_memory_ = nullptr;  // null for the default one
  std::set<Vacancy> vacancies_;
  DeviceMemoryStats stats_;
};

}  // namespace sorus::cuda
