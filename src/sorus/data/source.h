#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sorus/data/stage.h"

namespace sorus::data {

// Rows that can be read in any order, from any thread.
class Source {
 public:
  virtual ~Source() = default;

  virtual Names columns() const = 0;
  virtual int64_t size() const = 0;
  // The class of each row, for samplers; nothing if it is not known without reading the rows.
  virtual std::vector<int64_t> labels() const { return {}; }
  // The rows with these indices; only the first few, if the next is not like them.
  virtual Block read(std::span<const int64_t> indices) const = 0;
};

// Row `i` is item `i` of each of these contiguous host tensors, which must not change afterwards.
std::shared_ptr<const Source> tensor_source(Names names, Tensors columns, Contents contents = {});

// One column, "index" (int64), that counts the rows.
std::shared_ptr<const Source> index_source(int64_t size);

}  // namespace sorus::data
