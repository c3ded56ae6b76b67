#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "sorus/core/device.h"
#include "sorus/cuda/load/selection.h"
#include "sorus/cuda/runtime/allocator.h"
#include "sorus/cuda/runtime/stream.h"

namespace sorus::cuda {

// One card in use. It is opened on first use, and lasts as long as the process.
class Gpu {
 public:
  // Makes it this thread's current GPU. Throws, with the reason, if it cannot be used.
  static Gpu& at(Device device);
  // The last one made current on this thread: inside a kernel, the call's.
  static Gpu& current();
  static Gpu* current_if_any();
  // Null unless it is open, and this is the process that opened it.
  static Gpu* if_open(Device device);
  static std::vector<Gpu*> all_open();

  void make_current();

  Device device() const { return device_; }
  const Card& card() const { return card_; }
  api::Context context() const { return context_; }
  DeviceAllocator& allocator() { return allocator_; }

  // Where this thread queues its work: the default stream, unless `set_stream` named another.
  Stream& stream();
  void set_stream(Stream& stream);
  Stream& default_stream() { return *default_stream_; }
  // For uploads that overlap with computing.
  Stream& copy_stream() { return *copy_stream_; }
  // Each of a fixed number of streams in turn, so that a program can ask for one in every step.
  // Below 0, the priority is higher.
  Stream& side_stream(int priority);
  // Whether a stream other than the default one has ever been current.
  bool uses_side_streams() const { return uses_side_streams_; }

  // Waits for all work on the card. The second then raises faults, as Stream::synchronize does.
  void drain();
  void synchronize();
  void raise_faults();
  // The driver refuses to wait for a whole context while one of its streams is captured.
  void count_capture(int change);

 private:
  Gpu(Device device, Card card);
  std::vector<Stream*> streams();

  Device device_;
  Card card_;
  api::Context context_ = nullptr;
  DeviceAllocator allocator_;
  std::mutex mutex_;
  std::deque<Stream> streams_;
  Stream* default_stream_ = nullptr;
  Stream* copy_stream_ = nullptr;
  struct Rota {
    std::vector<Stream*> streams;
    size_t turn = 0;
  } side_streams_[2];  // by whether their priority is high
  std::atomic<bool> uses_side_streams_ = false;
  std::mutex capture_mutex_;
  int captures_ = 0;
};

// In a child that was forked after a card was opened, which can use no GPU.
bool is_forked_child();

}  // namespace sorus::cuda
