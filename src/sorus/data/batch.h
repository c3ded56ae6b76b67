#pragma once

// The ways to make batches, beyond stacking a fixed number of like rows.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sorus/data/transform.h"

namespace sorus::data {

struct BatchInfo {
  int64_t epoch = 0;
  int64_t batch = 0;
};

// Columns without one are padded with zeros or empty text, to the largest row of the batch.
struct Padding {
  std::string column;
  // Longer rows are cut. A size of -1, or no shape, stands for the largest in the batch.
  std::optional<std::vector<int64_t>> shape;
  std::variant<Scalar, std::string> value;
};

struct Batching {
  int64_t size = 0;
  // If set, it replaces `size`.
  std::function<int64_t(BatchInfo)> size_of;
  bool drop_remainder = false;
  // Without this, the rows of a batch must be alike.
  std::optional<std::vector<Padding>> paddings;

  // If set, it makes the columns `outputs` of a batch, as a block of one row, from the rows of the
  // columns `inputs` (by default all). Its epoch has one random stream.
  std::function<Block(const Blocks&, BatchInfo, const Epoch&)> collate;
  Names inputs;
  Names outputs;
  int workers = 1;
};

struct Bucketing {
  // Gives an int64 for each row of the columns `inputs`. If null, that is the first one's length.
  TransformPtr length_of;
  Names inputs;
  // A row goes to the first bucket whose boundary is above its length, or else to one more.
  std::vector<int64_t> boundaries;
  std::vector<int64_t> sizes;
  std::vector<Padding> paddings;
  // Whether a size of -1 in a padding stands for the longest that the bucket takes.
  bool pads_to_boundary = false;
  bool drop_remainder = false;
};

// One column of all these blocks' rows, at one shape. They have the same dtype and rank.
Tensor padded(const Blocks& parts, size_t column, const Padding& padding);

}  // namespace sorus::data
