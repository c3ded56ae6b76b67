#pragma once

// Note [Recorded launches]
// Planning and launching a small kernel takes the host longer than a GPU takes to run it. So a back
// end may record what the nodes of a run queue, on memory that it then keeps, and queue it all
// again with one call. Some nodes take values from the host, such as a random key or a learning
// rate. These are live: their host code runs before each launch, only to hand over its new values.

#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>

#include "sorus/core/device.h"

namespace sorus::graph {

// Its message is a clause that says why.
struct Unrecordable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Only `launch` queues any work.
class Launches {
 public:
  using Work = std::function<void()>;

  // A back end fills in its entry.
  struct Support {
    // Whether this thread's work can now be recorded, or launched from a recording.
    bool (*is_open)(Device) = nullptr;
    std::unique_ptr<Launches> (*start)(Device) = nullptr;
  };
  static Support& support(DeviceType type);

  Launches() = default;
  virtual ~Launches() = default;
  Launches(const Launches&) = delete;
  Launches& operator=(const Launches&) = delete;

  // Takes every node in turn, and returns whether this one is live. Tensors that the nodes make
  // must be gone before `finish`, and those of a refresh before it returns.
  virtual bool record(bool reads_host, const Work& work) = 0;
  virtual void finish() = 0;

  // Whether the settings that the recording depends on are as they were.
  virtual bool is_current() const = 0;
  virtual void refresh(size_t node, const Work& work) = 0;
  // For each piece of memory from outside that the next launch will touch.
  virtual void claim(const void* address) = 0;
  virtual void launch() = 0;
};

}  // namespace sorus::graph
