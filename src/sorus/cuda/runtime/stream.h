#pragma once

#include <cstdint>
#include <mutex>

#include "sorus/cuda/api/driver.h"
#include "sorus/cuda/runtime/faults.h"

namespace sorus::cuda {

class Gpu;
class Stream;

// A point in a stream's queue. One that was never recorded counts as passed.
class Event {
 public:
  explicit Event(Gpu& gpu, int flags = api::kEventWithoutTiming);
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  api::Event handle() const { return handle_; }
  Gpu& gpu() const { return gpu_; }

  // The stream is one of this event's GPU.
  void record(api::Stream stream) const;
  bool has_passed() const;
  // The second lets the host's other threads run, and then raises faults.
  void wait() const;
  void synchronize() const;

 private:
  Gpu& gpu_;
  api::Event handle_ = nullptr;
};

// A queue of work on one GPU. It lasts as long as the process.
class Stream {
 public:
  Stream(Gpu& gpu, int priority);

  // An operator's work must go through `queue`, or a recording would miss it.
  api::Stream handle() const { return handle_; }
  Gpu& gpu() const { return gpu_; }
  FaultLog& faults() { return faults_; }

  // Later work here waits for what is queued there now, or for the event. The host does not wait.
  void wait_for(Stream& other);
  void wait_for(const Event& event);
  // Makes any stream of this GPU wait for this one, such as another library's.
  void precede(api::Stream other);

  bool is_idle() const;
  // Waits, and then throws if a kernel met a bad index or label.
  void synchronize();

  // Zeros on the device, for `is_last_block`, which leaves them zero again.
  static constexpr int64_t kCounters = 4096;
  uint32_t* counters() const { return counters_; }

 private:
  Gpu& gpu_;
  api::Stream handle_;
  uint32_t* counters_;
  FaultLog faults_;
  std::mutex marker_mutex_;
  Event marker_;
};

}  // namespace sorus::cuda
