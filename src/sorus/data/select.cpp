// The stages that leave rows out, or hold them back.

#include <algorithm>
#include <utility>

#include "sorus/data/dataset.h"

namespace sorus::data {
namespace {

class Selector final : public Cursor {
 public:
  struct Plan {
    Dataset input;
    // Gets a block, a row of it, and that row's position in the epoch.
    std::function<bool(const Block&, int64_t, int64_t)> keeps;
    size_t columns;  // those after them only serve `keeps`
    std::function<Epoch(Epoch)> reorder = std::identity();
  };

  Selector(const Plan& plan, const Epoch& epoch)
      : plan_(plan), epoch_(epoch), input_(plan.input.open(plan.reorder(epoch))) {}

  Block next(int64_t wanted) override {
    while (!incoming_.empty() || !(incoming_ = input_->next(wanted)).empty()) {
      epoch_.throw_if_cancelled();
      const bool is_kept = keeps(0);
      int64_t rows = 1;
      while (rows < std::min(wanted, incoming_.rows()) && keeps(rows) == is_kept) ++rows;
      position_ += rows;
      const Block run = take_front(incoming_, rows);
      if (!is_kept) continue;
      Block kept{{}, run.file, {}, run.samples};
      for (size_t i = 0; i < plan_.columns; ++i) kept.add(run, i);
      return kept;
    }
    return {};
  }

 private:
  bool keeps(int64_t row) const { return plan_.keeps(incoming_, row, position_ + row); }

  const Plan& plan_;
  Epoch epoch_;
  std::unique_ptr<Cursor> input_;
  Block incoming_;
  int64_t position_ = 0;
};

class Gatekeeper final : public Cursor {
 public:
  struct Plan {
    Dataset input;
    Dataset::Gate gate;
  };

  Gatekeeper(const Plan& plan, const Epoch& epoch)
      : plan_(plan), epoch_(epoch), input_(plan.input.open(epoch)) {}

  Block next(int64_t wanted) override {
    if (incoming_.empty()) incoming_ = input_->next(wanted);
    if (incoming_.empty()) return {};
    for (;;) {
      epoch_.throw_if_cancelled();
      const int64_t rows = plan_.gate(std::min(wanted, incoming_.rows()));
      if (rows > 0) return take_front(incoming_, rows);
    }
  }

 private:
  const Plan& plan_;
  Epoch epoch_;
  std::unique_ptr<Cursor> input_;
  Block incoming_;
};

// The same epoch in an order that other readers share, and still with random transforms of its own.
Epoch with_order(Epoch epoch, uint64_t seed, uint64_t number) {
  epoch.transform_seed = epoch.key(0);
  epoch.seed = epoch.shard_seed = seed;
  epoch.number = number;
  return epoch;
}

}  // namespace

Dataset Dataset::filter(const TransformPtr& predicate, const Names& inputs, int workers) const {
  const auto keeps = [](const Block& block, int64_t row, int64_t) {
    const Tensor& verdicts = block.columns.back();
    return verdicts.data()[row * row_bytes(verdicts)] != std::byte{0};
  };
  const Dataset judged = annotated(predicate, inputs, workers);
  return judged.then<Selector>(columns(), {judged, keeps, columns().size()}).counted();
}

Dataset Dataset::skip(int64_t count) const {
  require_at_least(0, "count", count);
  const auto keeps = [count](const Block&, int64_t, int64_t at) { return at >= count; };
  return then<Selector>(columns(), {*this, keeps, columns().size()}, [count](Length all) {
    return all.is_endless ? all : Length{std::max<int64_t>(all.rows - count, 0)};
  });
}

Dataset Dataset::every(int64_t step, int64_t first) const {
  require_at_least(1, "step", step);
  require_at_least(0, "first", first);
  const auto keeps = [=](const Block&, int64_t, int64_t at) {
    return at >= first && (at - first) % step == 0;
  };
  const auto shared = [](const Epoch& own) { return with_order(own, own.shard_seed, own.number); };
  return then<Selector>(columns(), {*this, keeps, columns().size(), shared}, [=](Length all) {
    return Length{(std::max<int64_t>(all.rows - first, 0) + step - 1) / step, all.is_endless};
  });
}

Dataset Dataset::part(std::vector<bool> mask, uint64_t seed) const {
  const Length length{std::ranges::count(mask, true)};
  const Dataset rows = take(std::ssize(mask));
  auto keeps = [mask = std::move(mask)](const Block&, int64_t, int64_t at) { return mask[at]; };
  const auto fixed = [seed](const Epoch& own) { return with_order(own, seed, 0); };
  return rows.then<Selector>(columns(), {rows, std::move(keeps), columns().size(), fixed},
                             [length](Length) { return length; });
}

Dataset Dataset::gated(Gate gate) const {
  return then<Gatekeeper>(columns(), {*this, std::move(gate)});
}

}  // namespace sorus::data
