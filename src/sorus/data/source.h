#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "sorus/data/stage.h"

namespace sorus::data {

// Rows that can be read in any order, from any thread.
class Source {
 public:
  virtual ~Source() = default;

  virtual Names columns() const = 0;
  virtual int64_t size() const = 0;
  // The rows with these indices; only the first few, if the next is not like them.
  virtual Block read(std::span<const int64_t> indices) const = 0;
};

// Row `i` is item `i` of each of these contiguous host tensors, which must not change afterwards.
std::shared_ptr<const Source> tensor_source(Names names, Tensors columns);

// Which of a source's rows an epoch reads, and in what order.
struct Sampling {
  bool shuffle = true;
  // Shards take turns, and wrap round to get equal shares: 5 rows in 2 give 0, 2, 4 and 1, 3, 0.
  int64_t num_shards = 1;
  int64_t shard_id = 0;
  int64_t num_samples = 0;  // the most that a shard reads; 0 for no limit
};

}  // namespace sorus::data
