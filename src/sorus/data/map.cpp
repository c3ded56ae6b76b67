#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "sorus/core/error.h"
#include "sorus/data/dataset.h"

namespace sorus::data {
namespace {

// Where a column of the result comes from.
struct Pick {
  bool is_output;
  size_t position;  // among the outputs of the transforms, or else in the input
};

class Mapper final : public Cursor {
 public:
  struct Plan {
    Dataset input;
    Transforms chain;
    std::vector<size_t> inputs;
    Names outputs;
    std::vector<Pick> picks;
    Place place;
  };

  Mapper(const Plan& plan, const Epoch& epoch)
      : plan_(plan),
        epoch_(epoch),
        key_(epoch.key(plan.input.depth())),
        input_(plan.input.open(epoch)) {}

  Block next(int64_t wanted) override {
    if (ready_.empty()) transform(input_->next(wanted));
    return take_next(ready_, wanted);
  }

 private:
  void transform(Block block) {
    if (block.empty()) return;
    const std::string file = block.file;
    Block chosen{{}, file};
    for (const size_t position : plan_.inputs) chosen.add(block, position);
    draws_.clear();
    for (int64_t i = 0; i < block.rows(); ++i) draws_.emplace_back(Philox{key_, position_++});
    epoch_.row_draws = draws_;
    for (const Block& outputs : run(plan_.chain, std::move(chosen), epoch_)) {
      require_named(outputs);
      const Block inputs = take_front(block, outputs.rows());
      Block result{{}, file};
      for (const auto [is_output, position] : plan_.picks) {
        result.add(is_output ? outputs : inputs, position);
      }
      ready_.push_back(std::move(result));
    }
    std::ranges::reverse(ready_);
  }

  void require_named(const Block& outputs) const {
    if (outputs.columns.size() == plan_.outputs.size()) return;
    const Scoped blame(pinned_place(), &plan_.place);
    throw runtime_error("The operations of map return ", outputs.columns.size(),
                        " values, but it has names for ", plan_.outputs.size(), ": ",
                        quoted(plan_.outputs), ".")
        .fix("name each value in output_columns. A tuple is several values; a list is one array.");
  }

  const Plan& plan_;
  Epoch epoch_;
  uint64_t key_;
  uint64_t position_ = 0;
  std::vector<Draws> draws_;
  std::unique_ptr<Cursor> input_;
  Blocks ready_;  // the next is at the back
};

// An output hides a column of the same name that the transforms did not get.
std::vector<Pick> arrange(const Names& columns, const std::vector<size_t>& inputs,
                          const Names& outputs) {
  const bool in_place = inputs.size() == outputs.size();
  std::vector<Pick> picks;
  for (size_t i = 0; !in_place && i < outputs.size(); ++i) picks.push_back({true, i});
  for (size_t i = 0; i < columns.size(); ++i) {
    if (const auto input = std::ranges::find(inputs, i); input != inputs.end()) {
      if (in_place) picks.push_back({true, static_cast<size_t>(input - inputs.begin())});
    } else if (std::ranges::count(outputs, columns[i]) == 0) {
      picks.push_back({false, i});
    }
  }
  return picks;
}

}  // namespace

Dataset Dataset::map(const Transforms& transforms, Names inputs, Names outputs) const {
  if (inputs.empty()) inputs = {columns().front()};
  if (outputs.empty()) outputs = inputs;
  require_distinct(outputs);
  Mapper::Plan plan{*this, {}, positions_of(inputs), outputs, {}, here()};

  // Scripts often call map once for each transform. As one stage, those transforms can fuse.
  const auto* previous = dynamic_cast<const StageOf<Mapper>*>(stage_.get());
  if (previous != nullptr && previous->plan().outputs == inputs && outputs == inputs) {
    plan = previous->plan();
    plan.place = here();
  }
  for (const TransformPtr& transform : transforms) append(plan.chain, transform);

  const Names& before = plan.input.columns();
  plan.picks = arrange(before, plan.inputs, outputs);
  Names names;
  for (const auto [is_output, position] : plan.picks) {
    names.push_back((is_output ? outputs : before)[position]);
  }
  return then<Mapper>(std::move(names), std::move(plan));
}

}  // namespace sorus::data
