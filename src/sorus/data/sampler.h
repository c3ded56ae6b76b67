#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sorus/data/stage.h"

namespace sorus::data {

using Indices = std::vector<int64_t>;

// Which of a source's `size` rows an epoch reads, and in what order.
class Sampler {
 public:
  virtual ~Sampler() = default;

  // How many indices `draw` gives. Both throw if the sampler does not suit so many rows.
  virtual int64_t count(int64_t size) const = 0;
  virtual Indices draw(int64_t size, const Epoch& epoch) const = 0;
};

using SamplerPtr = std::shared_ptr<const Sampler>;

// Every row once, or one shard's share of them.
struct Sampling {
  bool shuffle = true;
  // Shards take turns, and wrap round to get equal shares: 5 rows in 2 give 0, 2, 4 and 1, 3, 0.
  int64_t num_shards = 1;
  int64_t shard_id = 0;
  int64_t num_samples = 0;  // the most that a shard reads; 0 for no limit
  // Unless negative, the shard that takes the first turn. The shards then do not wrap round.
  int64_t offset = -1;
};

SamplerPtr shard_sampler(const Sampling& sampling);
SamplerPtr sequential_sampler(int64_t start);
SamplerPtr subset_sampler(Indices indices);
// Runs of rows of these lengths stay together. Either the rows `within` each are shuffled, or else
// the runs are. An order that `is_shared` is the same in every process, for shards to divide.
SamplerPtr run_sampler(const Indices& lengths, bool within, bool is_shared);
// As many draws as there are rows, each from all of them.
SamplerPtr replacing_sampler();
// Row `i` is drawn in proportion to `weights[i]`, and rows without a weight never are. An epoch has
// `num_samples` draws (0 for no limit), and no more than there are rows.
SamplerPtr weighted_sampler(std::vector<double> weights, int64_t num_samples, bool replacement);
// `per_class` random rows of each label, which repeat if it has fewer. `shuffles` is for the
// labels.
SamplerPtr class_sampler(const std::vector<int64_t>& labels, int64_t per_class, bool shuffles);

// The first `num_samples` of a sampler's rows; all of them if it is 0.
SamplerPtr limited(SamplerPtr sampler, int64_t num_samples);
// `outer` chooses among the rows that `inner` has chosen.
SamplerPtr chained(const SamplerPtr& outer, const SamplerPtr& inner);

// Throws unless each index is that of one of `size` rows.
void require_rows(const Indices& indices, int64_t size);

}  // namespace sorus::data
