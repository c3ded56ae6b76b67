#include "sorus/data/block.h"

#include <algorithm>
#include <array>
#include <utility>

#include "sorus/core/error.h"

namespace sorus::data {
namespace {

int64_t row_elements(const Tensor& column) { return product(column.shape(), 1, column.rank()); }

Dims with_rows(const Tensor& column, int64_t rows) {
  Dims shape = column.shape();
  shape[0] = rows;
  return shape;
}

// The shape of one row as the user sees it.
Dims item_shape(const Block& block, size_t column) {
  Dims shape = row_shape(block.columns[column]);
  if (block.is_text(column)) shape.pop_back();
  return shape;
}

std::byte* copy_widened(const Tensor& text, int64_t width, std::byte* out) {
  const int64_t own = text.shape().back();
  for (int64_t at = 0; at < text.numel(); at += own) {
    out = std::fill_n(std::copy_n(text.data() + at, own, out), width - own, std::byte{0});
  }
  return out;
}

}  // namespace

void Block::add(Tensor column, Content content) {
  if (content != Content::Numbers) {
    contents.resize(columns.size(), Content::Numbers);
    contents.push_back(content);
  }
  columns.push_back(std::move(column));
}

Dims row_shape(const Tensor& column) { return {column.shape().begin() + 1, column.shape().end()}; }

size_t row_bytes(const Tensor& column) { return row_elements(column) * size_of(column.dtype()); }

bool alike(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.rank() == b.rank() &&
         std::equal(a.shape().begin() + 1, a.shape().end(), b.shape().begin() + 1);
}

bool alike(const Block& a, const Block& b) {
  if (a.columns.size() != b.columns.size()) return false;
  for (size_t i = 0; i < a.columns.size(); ++i) {
    if (a.content(i) != b.content(i) || !alike(a.columns[i], b.columns[i])) return false;
  }
  return true;
}

bool joinable(const Block& a, const Block& b, size_t column) {
  if (a.content(column) != b.content(column)) return false;
  if (a.is_text(column)) return item_shape(a, column) == item_shape(b, column);
  return alike(a.columns[column], b.columns[column]);
}

bool joinable(const Block& a, const Block& b) {
  if (a.columns.size() != b.columns.size()) return false;
  for (size_t i = 0; i < a.columns.size(); ++i) {
    if (!joinable(a, b, i)) return false;
  }
  return true;
}

std::string describe_rows(const Block& block, size_t column) {
  const std::array<std::string_view, 4> names{to_text(block.columns[column].dtype()), "strings",
                                              "bytes", "dicts"};
  return cat(names[static_cast<size_t>(block.content(column))], " of shape ",
             item_shape(block, column));
}

Tensor window(const Tensor& tensor, const Dims& shape, int64_t first) {
  return tensor.view({shape, contiguous_strides(shape), tensor.layout().offset + first});
}

Block empty_like(const Block& model, int64_t rows) {
  Block block{{}, {}, model.contents};
  for (const Tensor& column : model.columns) {
    block.columns.push_back(Tensor::empty(with_rows(column, rows), column.dtype()));
  }
  return block;
}

Block take_front(Block& block, int64_t rows) {
  const int64_t left = block.rows() - rows;
  if (left <= 0) return std::exchange(block, {});
  Block front{{}, block.file, block.contents};
  if (block.samples.defined()) {
    front.samples = window(block.samples, {rows});
    block.samples = window(block.samples, {left}, rows);
  }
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
  const Block& first = blocks.front();
  Block joined;
  for (size_t i = 0; i < first.columns.size(); ++i) {
    Dims shape = with_rows(first.columns[i], rows);
    const bool is_text = first.is_text(i);
    for (const Block& block : blocks) {
      if (is_text) shape.back() = std::max(shape.back(), block.columns[i].shape().back());
    }
    joined.add(Tensor::empty(shape, first.columns[i].dtype()), first.content(i));
    std::byte* end = joined.columns[i].data();
    for (const Block& block : blocks) {
      const Tensor& part = block.columns[i];
      end = is_text ? copy_widened(part, shape.back(), end)
                    : std::copy_n(part.data(), part.nbytes(), end);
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

Block stacked(Block block) {
  block.columns = as_block(block.columns).columns;
  return block;
}

Row row_of(const Block& block, int64_t row) {
  Row tensors{{}, block.contents};
  for (const Tensor& column : block.columns) {
    tensors.push_back(window(column, row_shape(column), row * row_elements(column)).alias());
  }
  return tensors;
}

}  // namespace sorus::data
