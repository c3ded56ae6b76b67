#pragma once

// A pipeline is a chain of stages. A stage is an immutable description; reading it for one epoch
// opens a cursor, which pulls blocks from a cursor on the stage before.

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sorus/data/block.h"
#include "sorus/data/draws.h"

namespace sorus::data {

using Names = std::vector<std::string>;

// Unwinds a pipeline whose rows nobody wants any more.
struct Cancelled : std::exception {};

// One pass over the data. Its order is a function of these seeds and its number alone.
struct Epoch {
  uint64_t seed = 0;
  // Equal in all processes even if the user gave no seed, so that their shards do not overlap.
  uint64_t shard_seed = 0;
  uint64_t number = 0;
  const std::atomic<bool>* cancelled = nullptr;
  uint64_t ordinal = 0;         // the iterator's count of epochs, which repetitions keep
  uint64_t variation = 0;       // see `IteratorOptions`
  uint64_t transform_seed = 0;  // varies the transforms where the order must stay the same
  // Set for a transform: a stream for each row of its block. See Note [Random transforms].
  std::span<Draws> row_draws{};  // NOLINT(readability-redundant-member-init)

  Draws& draws(int64_t row) const { return row_draws[row]; }
  // A seed for this epoch that is independent of those with another `use`.
  uint64_t key(uint64_t use) const {
    return Draws({Draws({seed, number}).next() ^ transform_seed, use}).next();
  }
  // A pass within this one, with an order of its own.
  Epoch repetition(uint64_t index) const {
    Epoch inner = *this;
    inner.number = Draws({number, index}).next();
    return inner;
  }
  // For the stages before one that draws, so that their draws are independent of its own.
  Epoch before() const { return repetition(~uint64_t{0}); }
  // To be called between pieces of work that may take long.
  void throw_if_cancelled() const {
    if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) throw Cancelled{};
  }
};

class Cursor {
 public:
  virtual ~Cursor() = default;
  // Between 1 and `wanted` rows, or an empty block at the end and from then on. See Note [Blocks].
  virtual Block next(int64_t wanted) = 0;
};

// The rows in an epoch. If it never ends, the rows in one repetition of its data.
struct Length {
  int64_t rows = 0;
  bool is_endless = false;
};

// Works out a length when it is asked for, since a stream may have to be read to its end for it.
using Measure = std::function<Length()>;

class Stage {
 public:
  Stage(Names columns, Measure measure)
      : columns_(std::move(columns)), measure_(std::move(measure)) {}
  virtual ~Stage() = default;

  const Names& columns() const { return columns_; }
  Length length() const { return measure_(); }
  // The stage must outlive the cursor.
  virtual std::unique_ptr<Cursor> open(const Epoch& epoch) const = 0;

 private:
  Names columns_;
  Measure measure_;
};

// A stage that holds a `Reader::Plan`, and whose cursors are `Reader(plan, epoch)`.
template <class Reader>
class StageOf final : public Stage {
 public:
  using Plan = typename Reader::Plan;

  StageOf(Names columns, Measure measure, Plan plan)
      : Stage(std::move(columns), std::move(measure)), plan_(std::move(plan)) {}

  const Plan& plan() const { return plan_; }
  std::unique_ptr<Cursor> open(const Epoch& epoch) const override {
    return std::make_unique<Reader>(plan_, epoch);
  }

 private:
  Plan plan_;
};

}  // namespace sorus::data
