#pragma once

// cuDNN's backend API, where everything is a descriptor: its attributes are set, it is finalized,
// and then it can be read or given to another.

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sorus/cuda/api/cudnn.h"
#include "sorus/cuda/load/library.h"

namespace sorus::cuda::dnn {

inline const api::Cudnn& cudnn() { return functions<api::Cudnn>(); }

// Thrown where a mutex may be held. It becomes an Error further out.
struct Failure : std::exception {
  Failure(int code, std::string text) : status(code), reason(std::move(text)) {}

  int status;
  std::string reason;
};

// cuDNN collects reasons on each thread until they are read, even from calls that succeed.
std::string take_reasons();

inline void require(int status) {
  if (status != api::kDnnSuccess) throw Failure(status, take_reasons());
}

// False if cuDNN does not support what was asked. Throws for any other failure.
bool is_supported(int status);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int kind);

  explicit operator bool() const { return handle_ != nullptr; }
  api::DnnDescriptor handle() const { return handle_.get(); }

  template <class T>
  Descriptor& set_all(int attribute, int type, std::span<const T> values) {
    require(cudnn().cudnnBackendSetAttribute(handle(), attribute, type, std::ssize(values),
                                             static_cast<const void*>(values.data())));
    return *this;
  }
  template <class T>
  Descriptor& set(int attribute, int type, const T& value) {
    return set_all<T>(attribute, type, {&value, 1});
  }
  Descriptor& set(int attribute, std::span<const int64_t> values) {
    return set_all(attribute, api::kTypeInt64, values);
  }
  Descriptor& set(int attribute, int64_t value) { return set(attribute, api::kTypeInt64, value); }
  Descriptor& set(int attribute, const Descriptor& other) {
    return set(attribute, api::kTypeDescriptor, other.handle());
  }

  [[nodiscard]] int finalize() const { return cudnn().cudnnBackendFinalize(handle()); }

  // Returns how many values it wrote, or for no room, at most how many there are.
  template <class T>
  int64_t get(int attribute, int type, std::span<T> room) const {
    int64_t count = 0;
    require(cudnn().cudnnBackendGetAttribute(handle(), attribute, type, std::ssize(room), &count,
                                             static_cast<void*>(room.data())));
    return count;
  }
  // Up to `most` descriptors of one kind.
  std::vector<Descriptor> get_descriptors(int attribute, int kind, int64_t most) const;

 private:
  struct Destroy {
    void operator()(api::DnnDescriptor it) const { cudnn().cudnnBackendDestroyDescriptor(it); }
  };

  std::unique_ptr<void, Destroy> handle_;
};

}  // namespace sorus::cuda::dnn
