#include "sorus/core/error.h"

#include <cstdio>

namespace sorus {

const char* Error::what() const noexcept {
  if (!message_.empty()) return message_.c_str();
  try {
    std::string text = cause_;
    for (const std::string& note : notes_) {
      if (!note.empty()) text += cat("\n  ", note);
    }
    if (place_.backward_of) {
      text += cat("\n  This happened in the backward pass of ", place_.backward_of, ".");
    }
    if (const Layer* layer = place_.layer.get()) {
      text += cat("\n  Layer: ", *layer);
      if (layer->created_at()) text += cat(", created at ", layer->created_at());
    }
    if (const Site site = place_.site ? place_.site : host().locate()) {
      const SourceLine line = host().describe(site);
      text += cat("\n  At: ", line.file, ":", line.number);
      if (!line.text.empty()) text += cat("\n      ", line.text);
    }
    if (!fix_.empty()) text += cat("\n  Fix: ", fix_);
    message_ = std::move(text);
    return message_.c_str();
  } catch (...) {
    return cause_.c_str();
  }
}

void warn(const Error& problem) {
  if (host().warn != nullptr) {
    host().warn(problem);
  } else {
    std::fprintf(stderr, "Warning: %s\n", problem.what());
  }
}

}  // namespace sorus
