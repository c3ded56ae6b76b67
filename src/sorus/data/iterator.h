#pragma once

#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>

#include "sorus/data/dataset.h"

namespace sorus::data {

struct IteratorOptions {
  // With a seed, the order depends on it and on `epoch` alone.
  std::optional<uint64_t> seed;
  uint64_t epoch = 0;
  // The rows (after `batch`, the batches) to keep ready.
  int64_t prefetch = 16;
  // Whether large columns are sent to the GPU, if one is at work. See Note [One batch ahead].
  bool uploads = true;
  // For functions of the host that want other random numbers in each iterator despite the seed.
  uint64_t variation = 0;
};

// Called now and then on a thread that waits for rows. It may throw, as for Ctrl-C.
void set_interrupt_check(void (*check)());

// One epoch of a dataset, computed ahead on a thread of its own.
class Iterator {
 public:
  explicit Iterator(const Dataset& dataset, const IteratorOptions& options = {});
  ~Iterator();
  Iterator(const Iterator&) = delete;
  Iterator& operator=(const Iterator&) = delete;

  // A tensor for each column, or nothing at the end. Throws what a stage threw, in its turn.
  std::optional<Row> next();
  // Waits, with the host unlocked, until `next` would not have to. False if the time ran out.
  bool wait(std::chrono::milliseconds limit);
  // Tells the stages to stop, without waiting for them.
  void cancel();
  // Ends the epoch and its thread. A thread that is stuck in a transform for over a second is left
  // to end when that returns.
  void close();

  // For a range-based `for`.
  struct Position {
    Iterator* iterator;
    std::optional<Row> row;

    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the loop has compared it with the end
    const Row& operator*() const { return *row; }
    void operator++() { row = iterator->next(); }
    bool operator==(std::default_sentinel_t) const { return !row; }
  };
  Position begin() { return {this, next()}; }
  static std::default_sentinel_t end() { return {}; }

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace sorus::data
