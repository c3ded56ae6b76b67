#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "sorus/core/tensor.h"

namespace sorus::data {

// What a column's elements stand for. See Note [Text]. Dicts are bytes that only the host reads.
enum class Content : uint8_t { Numbers, Strings, Bytes, Dicts };
// By column. Those past its end hold numbers.
using Contents = SmallVector<Content, 8>;

// Note [Blocks]
// Stages hand each other runs of rows, so that their overhead is paid once per run. A block has a
// contiguous host tensor for each column, whose first axis counts the rows. Rows of unlike shapes
// or dtypes travel in separate blocks. Whoever receives a block is the only owner of its elements.
struct Block {
  Tensors columns;
  // For errors to name: the file that a block of one row was read from, if it had one to itself.
  std::string file{};   // NOLINT(readability-redundant-member-init): so that it may be left out
  Contents contents{};  // NOLINT(readability-redundant-member-init)
  // For errors too: each row's index in its source (int64), until a stage loses track of them.
  Tensor samples{};  // NOLINT(readability-redundant-member-init)

  Content content(size_t i) const { return i < contents.size() ? contents[i] : Content::Numbers; }
  bool is_text(size_t i) const { return content(i) != Content::Numbers; }
  void add(Tensor column, Content content = Content::Numbers);
  void add(const Block& other, size_t i) { add(other.columns[i], other.content(i)); }

  int64_t rows() const { return columns.empty() ? 0 : columns[0].size(0); }
  bool empty() const { return rows() == 0; }
};

// A tensor for each column, without the axis of rows.
struct Row : Tensors {
  Contents contents;
};

using Blocks = SmallVector<Block, 1>;

// The shape and the size of one row of a block's column.
Dims row_shape(const Tensor& column);
size_t row_bytes(const Tensor& column);

// Whether the rows of both have the same shapes and dtypes.
bool alike(const Tensor& a, const Tensor& b);
bool alike(const Block& a, const Block& b);
// The same, but text may differ in its width.
bool joinable(const Block& a, const Block& b, size_t column);
bool joinable(const Block& a, const Block& b);
// "float32 of shape (3, 4)", or "strings of shape ()".
std::string describe_rows(const Block& block, size_t column);

// The elements of a contiguous tensor, from element `first` on, under another shape.
Tensor window(const Tensor& tensor, const Dims& shape, int64_t first = 0);

// An uninitialised block for rows like those of `model`.
Block empty_like(const Block& model, int64_t rows);
// Removes up to `rows` rows from the front of `block` and returns them, without copying.
Block take_front(Block& block, int64_t rows);
// The same for a stack of blocks, whose next is at the back.
Block take_next(Blocks& stack, int64_t rows);
// Copies one or more blocks that are joinable into one.
Block join(std::span<const Block> blocks);

// A block of one row that views these contiguous tensors, and the tensors of one row of a block.
Block as_block(TensorSpan row);
Row row_of(const Block& block, int64_t row);
// A block of one row, which is all of these rows.
Block stacked(Block block);

}  // namespace sorus::data
