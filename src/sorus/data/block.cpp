#include "sorus/data/block.h"

#include <algorithm>
#include <utility>

namespace sorus::data {
namespace {

int64_t row_elements(const Tensor& column) { return product(column.shape(), 1, column.rank()); }

Dims with_rows(const Tensor& column, int64_t rows) {
  Dims shape = column.shape();
  shape[0] = rows;
  return shape;
}

}  // namespace

Dims row_shape(const Tensor& column) { return {column.shape().begin() + 1, column.shape().end()}; }

size_t row_bytes(const Tensor& column) { return row_elements(column) * size_of(column.dtype()); }

bool alike(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && row_shape(a) == row_shape(b);
}

bool alike(const Block& a, const Block& b) {
  return std::ranges::equal(a.columns, b.columns,
                            [](const Tensor& x, const Tensor& y) { return alike(x, y); });
}

Tensor window(const Tensor& tensor, const Dims& shape, int64_t first) {
  return tensor.view({shape, contiguous_strides(shape), tensor.layout().offset + first});
}

Block empty_like(const Block& model, int64_t rows) {
  Block block;
  for (const Tensor& column : model.columns) {
    block.columns.push_back(Tensor::empty(with_rows(column, rows), column.dtype()));
  }
  return block;
}

Block take_front(Block& block, int64_t rows) {
  const int64_t left = block.rows() - rows;
  if (left <= 0) return std::exchange(block, {});
  Block front;
  for (Tensor& column : block.columns) {
    front.columns.push_back(window(column, with_rows(column, rows)));
    column = window(column, with_rows(column, left), rows * row_elements(column));
  }
  return front;
}

Block take_next(Blocks& stack, int64_t rows) {
  if (stack.empty()) return {};
  Block block = take_front(stack.back(), rows);
  if (stack.back().empty()) stack.pop_back();
  return block;
}

Block join(std::span<const Block> blocks) {
  int64_t rows = 0;
  for (const Block& block : blocks) rows += block.rows();
  Block joined = empty_like(blocks.front(), rows);
  for (size_t i = 0; i < joined.columns.size(); ++i) {
    std::byte* end = joined.columns[i].data();
    for (const Block& block : blocks) {
      end = std::copy_n(block.columns[i].data(), block.columns[i].nbytes(), end);
    }
  }
  return joined;
}

Block as_block(TensorSpan row) {
  Block block;
  for (const Tensor& tensor : row) {
    Dims shape = tensor.shape();
    shape.insert(0, 1);
    block.columns.push_back(window(tensor, shape));
  }
  return block;
}

Tensors row_of(const Block& block, int64_t row) {
  Tensors tensors;
  for (const Tensor& column : block.columns) {
    tensors.push_back(window(column, row_shape(column), row * row_elements(column)).alias());
  }
  return tensors;
}

}  // namespace sorus::data
