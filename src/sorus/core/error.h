#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "sorus/core/origin.h"
#include "sorus/core/text.h"

namespace sorus {

// Each becomes the Python exception of the same name.
enum class ErrorKind : uint8_t { Value, Type, Index, Runtime, Memory, OS };

// Every failure reads alike: the cause with its values, notes, the layer, the user's line, the fix.
//
//   throw value_error("matmul: inner sizes differ, ", a, " and ", b, ".").fix("transpose one.");
//
// A cause and a note are sentences. A fix continues "Fix: ", so it starts in lower case.
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string cause)
      : kind_(kind), cause_(std::move(cause)), place_(here()) {}

  // Empty notes are left out.
  template <class... Pieces>
  Error&& note(const Pieces&... pieces) && {
    notes_.push_back(cat(pieces...));
    return std::move(*this);
  }
  template <class... Pieces>
  Error&& fix(const Pieces&... pieces) && {
    fix_ = cat(pieces...);
    return std::move(*this);
  }

  // For a failure deep inside a kernel: `apply` adds which operation was running, on what.
  Error&& in_running_operation() && {
    lacks_operation_ = true;
    return std::move(*this);
  }
  bool lacks_operation() const { return lacks_operation_; }
  void name_operation(std::string note) {
    notes_.insert(notes_.begin(), std::move(note));
    lacks_operation_ = false;
  }

  ErrorKind kind() const { return kind_; }
  const std::string& cause() const { return cause_; }
  const std::vector<std::string>& notes() const { return notes_; }
  const std::string& remedy() const { return fix_; }
  // The whole message. An error thrown where the host's line could not be read, as on a worker
  // thread, takes the line of whoever first asks for it.
  const char* what() const noexcept override;

 private:
  ErrorKind kind_;
  bool lacks_operation_ = false;
  std::string cause_;
  std::vector<std::string> notes_;
  std::string fix_;
  Place place_;
  mutable std::string message_;
};

template <class... Pieces>
Error value_error(const Pieces&... cause) {
  return {ErrorKind::Value, cat(cause...)};
}
template <class... Pieces>
Error type_error(const Pieces&... cause) {
  return {ErrorKind::Type, cat(cause...)};
}
template <class... Pieces>
Error index_error(const Pieces&... cause) {
  return {ErrorKind::Index, cat(cause...)};
}
template <class... Pieces>
Error runtime_error(const Pieces&... cause) {
  return {ErrorKind::Runtime, cat(cause...)};
}

// May throw, if the user has turned warnings into errors.
void warn(const Error& problem);

}  // namespace sorus
