#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "sorus/core/device.h"

namespace sorus {

// A block of memory that tensors view.
//
// Note [Snapshots]
// A tape must see the values that it saved even if the program writes to them later. Copying on
// saving would double the memory traffic, so a snapshot borrows the memory instead. The first
// write hands the snapshot a copy; the original keeps its address, since NumPy may be viewing it.
// Every write must therefore be announced with `prepare_write`. `apply` does so for primitives.
class Storage {
 public:
  // Throws std::bad_alloc if the device has no room.
  Storage(size_t bytes, Device device);
  // Views memory that `owner` keeps alive.
  Storage(void* data, size_t bytes, Device device, std::shared_ptr<void> owner);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  Device device() const { return device_; }
  bool is_borrowed() const { return owner_ != nullptr; }

  static std::shared_ptr<Storage> snapshot(const std::shared_ptr<Storage>& original);
  void prepare_write();
  // The storage whose memory this one shows: itself, unless it is a snapshot that still borrows.
  static std::shared_ptr<Storage> source(std::shared_ptr<Storage> storage);
  // The snapshot that the next write would hand a copy, if there is one.
  std::shared_ptr<Storage> borrower();

  // Starts an era, so that the storages made from now on can be told from all earlier ones.
  static uint32_t begin_era() { return ++current_era; }
  uint32_t era() const { return era_; }

  // Moves host memory to a device, unless something relies on its address, or the device has no
  // room. See Note [Placement].
  void try_move_to(Device device);
  // Keeps the memory where it is for good.
  void anchor() { ++anchors_; }

  // Keeps the memory where it is for as long as this lives. The storage must outlive it.
  class Anchor {
   public:
    explicit Anchor(Storage& storage) : storage_(storage) { ++storage_.anchors_; }
    ~Anchor() { --storage_.anchors_; }
    Anchor(const Anchor&) = delete;
    Anchor& operator=(const Anchor&) = delete;

   private:
    Storage& storage_;
  };

 private:
  void allocate();
  bool may_move();

  static inline std::atomic<uint32_t> current_era = 0;

  std::byte* data_ = nullptr;
  size_t size_;
  Device device_;
  bool is_snapshot_ = false;
  uint32_t era_ = current_era.load(std::memory_order_relaxed);
  std::atomic<int> anchors_ = 0;
  std::shared_ptr<void> owner_;  // null if the memory is ours to release
  std::mutex snapshot_mutex_;
  std::weak_ptr<Storage> snapshot_;
};

}  // namespace sorus
