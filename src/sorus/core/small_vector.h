#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>

namespace sorus {

// A vector that holds its first N elements inline, so that shapes and operand lists cost no
// allocation.
template <class T, size_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero `inline_`
  explicit SmallVector(size_t count, const T& value = T()) { resize(count, value); }
  SmallVector(std::initializer_list<T> values) { append(values.begin(), values.end()); }
  template <std::forward_iterator It>
  SmallVector(It first, It last) {
    append(first, last);
  }
  SmallVector(const SmallVector& other) { append(other.begin(), other.end()); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    reserve(size_ + 1);
    std::construct_at(data_ + size_++, std::move(value));
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void insert(size_t position, T value) {
    push_back(std::move(value));
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(size_t position) {
    std::move(begin() + position + 1, end(), begin() + position);
    pop_back();
  }
  template <std::forward_iterator It>
  void append(It first, It last) {
    reserve(size_ + std::distance(first, last));
    for (; first != last; ++first) std::construct_at(data_ + size_++, *first);
  }
  void resize(size_t count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) std::construct_at(data_ + size_++, value);
  }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }
  bool contains(const T& value) const { return std::find(begin(), end(), value) != end(); }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (size_t i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  T* inline_data() { return reinterpret_cast<T*>(inline_); }

  void reserve(size_t count) {
    if (count > capacity_) [[unlikely]] {
      grow(std::max(count, size_t{2} * capacity_));
    }
  }
  [[gnu::noinline]] void grow(size_t capacity) {
    T* grown = std::allocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), grown);
    release();
    data_ = grown;
    capacity_ = static_cast<uint32_t>(capacity);
  }
  void release() {
    std::destroy(begin(), end());
    if (capacity_ > N) std::allocator<T>().deallocate(data_, capacity_);
  }
  void take(SmallVector& other) {
    size_ = other.size_;
    capacity_ = std::exchange(other.capacity_, N);
    if (capacity_ > N) {
      data_ = std::exchange(other.data_, other.inline_data());
      other.size_ = 0;
    } else {
      data_ = inline_data();
      for (size_t i = 0; i < size_; ++i) std::construct_at(data_ + i, std::move(other[i]));
      other.clear();
    }
  }

  T* data_ = inline_data();
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) std::byte inline_[N * sizeof(T)];
};

}  // namespace sorus
