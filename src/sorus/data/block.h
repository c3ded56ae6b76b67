#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "sorus/core/tensor.h"

namespace sorus::data {

// Note [Blocks]
// Stages hand each other runs of rows, so that their overhead is paid once per run. A block has a
// contiguous host tensor for each column, whose first axis counts the rows. Rows of unlike shapes
// or dtypes travel in separate blocks. Whoever receives a block is the only owner of its elements.
struct Block {
  Tensors columns;
  // For errors to name: the file that a block of one row was read from, if it had one to itself.
  std::string file{};  // NOLINT(readability-redundant-member-init): so that it may be left out

  int64_t rows() const { return columns.empty() ? 0 : columns[0].size(0); }
  bool empty() const { return rows() == 0; }
};

using Blocks = SmallVector<Block, 1>;

// The shape and the size of one row of a block's column.
Dims row_shape(const Tensor& column);
size_t row_bytes(const Tensor& column);

// Whether the rows of both have the same shapes and dtypes.
bool alike(const Tensor& a, const Tensor& b);
bool alike(const Block& a, const Block& b);

// The elements of a contiguous tensor, from element `first` on, under another shape.
Tensor window(const Tensor& tensor, const Dims& shape, int64_t first = 0);

// An uninitialised block for rows like those of `model`.
Block empty_like(const Block& model, int64_t rows);
// Removes up to `rows` rows from the front of `block` and returns them, without copying.
Block take_front(Block& block, int64_t rows);
// The same for a stack of blocks, whose next is at the back.
Block take_next(Blocks& stack, int64_t rows);
// Copies one or more blocks that are alike into one.
Block join(std::span<const Block> blocks);

// A block of one row that views these contiguous tensors, and the tensors of one row of a block.
Block as_block(TensorSpan row);
Tensors row_of(const Block& block, int64_t row);

}  // namespace sorus::data
