#include "sorus/data/text.h"

#include <algorithm>

namespace sorus::data {

Tensor text_column(std::span<const std::string_view> items, Dims shape) {
  size_t width = 1;
  for (const std::string_view item : items) width = std::max(width, item.size());
  shape.push_back(static_cast<int64_t>(width));
  Tensor column = Tensor::empty(shape, DType::UInt8);
  char* out = column.data<char>();
  for (const std::string_view item : items) {
    out = std::fill_n(std::ranges::copy(item, out).out, width - item.size(), '\0');
  }
  return column;
}

std::vector<std::string_view> items_of(const Tensor& column) {
  const size_t width = column.shape().back();
  std::vector<std::string_view> items(product(column.shape(), 0, column.rank() - 1));
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string_view padded(column.data<char>() + i * width, width);
    items[i] = padded.substr(0, padded.find_last_not_of('\0') + 1);
  }
  return items;
}

}  // namespace sorus::data
