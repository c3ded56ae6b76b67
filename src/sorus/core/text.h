#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace sorus {

// Overload `to_text` beside a type to let `cat` print it.
inline std::string_view to_text(std::string_view text) { return text; }
std::string to_text(double value);
template <std::integral T>
std::string to_text(T value) {
  return std::to_string(value);
}

// Joins its arguments as text: cat("axis ", 3, " of ", shape).
template <class... Pieces>
[[gnu::cold]] std::string cat(const Pieces&... pieces) {
  std::string text;
  ((text += to_text(pieces)), ...);
  return text;
}

// "512 bytes", "1.5 GiB".
std::string size_text(uint64_t bytes);

}  // namespace sorus
