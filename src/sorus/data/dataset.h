#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sorus/data/batch.h"
#include "sorus/data/sampler.h"
#include "sorus/data/source.h"
#include "sorus/data/stage.h"
#include "sorus/data/transform.h"

namespace sorus::data {

struct MapOptions {
  int workers = 1;  // see Note [Workers]
  // Whether it may become one stage with an adjacent map, and so run on that one's workers.
  bool merges = true;
};

// A handle to a pipeline. Each method leaves it as it is and returns a longer one; an `Iterator`
// runs it.
//
//   const Dataset batches = Dataset(mnist("MNIST_Data/train"))
//                               .map({rescale(1 / 255.0, 0), hwc_to_chw()}, {"image"})
//                               .map({type_cast(DType::Int32)}, {"label"})
//                               .batch(64);
//   for (const Tensors& row : Iterator(batches, {.seed = 1, .epoch = epoch})) step(row[0], row[1]);
class Dataset {
 public:
  // As a count: every row, or for ever.
  static constexpr int64_t kNoLimit = -1;

  explicit Dataset(const std::shared_ptr<const Source>& source, const Sampling& sampling = {})
      : Dataset(source, shard_sampler(sampling)) {}
  Dataset(const std::shared_ptr<const Source>& source, const SamplerPtr& sampler, int workers = 1);
  explicit Dataset(std::shared_ptr<const Stage> stage) : stage_(std::move(stage)) {}

  // Passes the columns `inputs` (by default the first) through each transform in turn. The results
  // are named `outputs` (by default `inputs`). They take the places of the inputs if they are as
  // many, and otherwise come first.
  Dataset map(const Transforms& transforms, Names inputs = {}, Names outputs = {},
              MapOptions options = {}) const;
  // Keeps the rows for which `predicate` makes a true bool from the columns `inputs` (by default
  // all).
  Dataset filter(const TransformPtr& predicate, const Names& inputs = {}, int workers = 1) const;
  // Replaces each row by those of a dataset, whose columns get these names.
  using Expand = std::function<std::shared_ptr<const Dataset>(const Block& row)>;
  Dataset flat_map(Expand expand, const Names& names) const;
  // Draws each row at random from the next `buffer_size`.
  Dataset shuffle(int64_t buffer_size) const;
  Dataset batch(int64_t batch_size, bool drop_remainder = false) const;
  Dataset batch(Batching how) const;
  Dataset bucket_by_length(const Bucketing& how) const;
  Dataset repeat(int64_t count = kNoLimit) const;
  Dataset take(int64_t count) const;
  Dataset skip(int64_t count) const;
  // One shard's rows, of an order that all processes share.
  Dataset every(int64_t step, int64_t first) const;
  // The rows that `mask` marks, of an order that `seed` fixes for all epochs.
  Dataset part(std::vector<bool> mask, uint64_t seed) const;
  // `gate` says how many of so many rows may pass now, and is asked again while that is none.
  using Gate = std::function<int64_t(int64_t)>;
  Dataset gated(Gate gate) const;
  // Keeps these columns, in this order.
  Dataset project(const Names& names) const;
  Dataset rename(const Names& from, const Names& to) const;

  // The columns of all, side by side, for as long as the shortest lasts.
  static Dataset zip(const std::vector<Dataset>& inputs);
  // The rows of each in turn, or with `mixes` interleaved at random.
  static Dataset concat(std::vector<Dataset> inputs, bool mixes = false);

  // Throws unless the names are columns, each named once.
  std::vector<size_t> positions_of(const Names& names) const;
  const Names& columns() const { return stage_->columns(); }
  Length length() const { return stage_->length(); }
  // The number of stages after the source, which tells their random streams apart.
  uint64_t depth() const { return depth_; }
  std::unique_ptr<Cursor> open(const Epoch& epoch) const { return stage_->open(epoch); }

 private:
  // This dataset and one more stage, whose length is `rule` of this one's.
  template <class Reader, class Rule = std::identity>
  Dataset then(Names columns, typename Reader::Plan plan, Rule rule = {}) const {
    const auto measure = [input = stage_, rule]() -> Length { return rule(input->length()); };
    Dataset longer(std::make_shared<StageOf<Reader>>(std::move(columns), measure, std::move(plan)));
    longer.depth_ = depth_ + 1;
    return longer;
  }
  static Dataset combining(const std::vector<Dataset>& inputs, std::shared_ptr<const Stage> stage);
  // The same rows with one more column, which `transform` makes from `inputs` (by default all).
  Dataset annotated(const TransformPtr& transform, const Names& inputs, int workers) const;
  // The same rows, whose number is found by reading them once.
  Dataset counted() const;

  std::shared_ptr<const Stage> stage_;
  uint64_t depth_ = 0;
};

// "'image', 'label'".
std::string quoted(const Names& names);
// Checks of arguments, for stages.
void require_at_least(int64_t least, std::string_view name, int64_t value);
void require_distinct(const Names& names);

}  // namespace sorus::data
