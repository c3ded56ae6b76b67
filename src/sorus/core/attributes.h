#pragma once

#include <concepts>
#include <memory>
#include <stdexcept>

namespace sorus {

// The constant arguments of a call: a plain struct that the primitive's family defines. It is
// borrowed, so a call copies nothing; a mode that keeps it takes an `owned` copy.
class Attributes {
 public:
  Attributes() = default;
  template <class T>
    requires(!std::same_as<T, Attributes>)
  Attributes(const T& value) : value_(&value), type_(&kType<T>) {}

  template <class T>
  const T& as() const {
    if (type_ != &kType<T>) throw std::logic_error("a primitive got another's attributes");
    return *static_cast<const T*>(value_);
  }

  Attributes owned() const {
    Attributes copy = *this;
    if (type_ != nullptr && !owner_) {
      copy.owner_ = type_->clone(value_);
      copy.value_ = copy.owner_.get();
    }
    return copy;
  }

  bool operator==(const Attributes& other) const {
    return type_ == other.type_ && (type_ == nullptr || type_->equal(value_, other.value_));
  }

 private:
  struct Type {
    std::shared_ptr<const void> (*clone)(const void*);
    bool (*equal)(const void*, const void*);
  };

  template <class T>
  static constexpr Type kType{
      [](const void* value) -> std::shared_ptr<const void> {
        return std::make_shared<T>(*static_cast<const T*>(value));
      },
      [](const void* a, const void* b) {
        return *static_cast<const T*>(a) == *static_cast<const T*>(b);
      },
  };

  const void* value_ = nullptr;
  const Type* type_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace sorus
