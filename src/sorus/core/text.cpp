#include "sorus/core/text.h"

#include <array>
#include <cmath>
#include <sstream>

namespace sorus {

std::string to_text(double value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

std::string size_text(uint64_t bytes) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; bytes >= 1024; bytes /= 1024, ++unit) amount /= 1024;
  return cat(std::round(amount * 10) / 10, " ", kUnits[unit]);
}

}  // namespace sorus
