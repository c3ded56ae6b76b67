#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sorus/core/dims.h"
#include "sorus/core/dtype.h"
#include "sorus/core/origin.h"
#include "sorus/core/scalar.h"
#include "sorus/core/storage.h"

namespace sorus {

// Where a tensor's elements lie in its storage, counted in elements.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  bool operator==(const Layout&) const = default;
};

// Note [Value ids]
// Every tensor carries a number that names its value. A mode (a tape, a trace) keeps what it knows
// about tensors in its own table under that number, so tensors have no field for any mode, and
// modes nest freely.
//
// Writing through a view gives its root, the tensor that all its views were taken from, a new id.
// The other views of that root are then stale. `apply` refreshes a stale input by reading it from
// the root again, in sight of the modes. Writes of state (`assign`, an optimizer's update) keep
// the id: a parameter is the same variable before and after.
using ValueId = uint64_t;

// A shared handle to a strided view of storage. Copying it copies no data.
class Tensor {
 public:
  // Reads a stale view from its root.
  using Reread = Tensor (*)(const Tensor& root, const Layout& view);

  Tensor() = default;  // undefined: stands for "no tensor"
  Tensor(std::shared_ptr<Storage> storage, Layout layout, DType dtype);

  // Uninitialised, row-major.
  static Tensor empty(const Dims& shape, DType dtype, Device device = kCpu);
  // Uninitialised; `strides` must leave no gaps.
  static Tensor empty(const Dims& shape, Dims strides, DType dtype, Device device);
  // A 0-d tensor on the host. Operators on any device accept it.
  static Tensor scalar(Scalar value, DType dtype);

  bool defined() const { return impl_ != nullptr; }
  bool is(const Tensor& other) const { return impl_ == other.impl_; }
  const Layout& layout() const { return impl_->layout; }
  const Dims& shape() const { return impl_->layout.shape; }
  const Dims& strides() const { return impl_->layout.strides; }
  size_t rank() const { return shape().size(); }
  int64_t size(size_t axis) const { return shape()[axis]; }
  int64_t numel() const { return impl_->numel; }
  size_t nbytes() const { return numel() * size_of(dtype()); }
  DType dtype() const { return impl_->dtype; }
  Device device() const { return impl_->storage->device(); }
  bool is_contiguous() const { return impl_->is_contiguous; }
  // Whether the elements fill their memory without gaps or repeats, in any order of axes.
  bool is_dense() const;

  Storage& storage() const { return *impl_->storage; }
  const std::shared_ptr<Storage>& shared_storage() const { return impl_->storage; }
  // The first element. Outside a kernel, announce a write first: see Note [Snapshots].
  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(storage().data() + layout().offset * size_of(dtype()));
  }
  // The value of a tensor of one element, on any device.
  Scalar item() const;

  // Another window on the same storage; writes through it reach this tensor's root.
  Tensor view(Layout layout) const;
  // The same elements as a new value, which is its own root.
  Tensor alias() const;
  // The same value, safe from later writes: see Note [Snapshots].
  Tensor snapshot() const;
  // The same variable in new, uninitialised memory, leaving the old to whatever else views it.
  Tensor relocated() const;

  // See Note [Value ids].
  ValueId id() const { return impl_->id; }
  Tensor root() const { return impl_->root ? Tensor(impl_->root) : *this; }
  void become(const Tensor& written, Reread reread) const;
  void refresh() const {
    if (impl_->root && impl_->root->id != impl_->root_id) reread();
  }

  Provenance& provenance() const { return impl_->provenance; }
  // Records that the user's program made this tensor here, outside any primitive.
  const Tensor& made_by(const char* operation) const;

 private:
  struct Impl {
    std::shared_ptr<Storage> storage;
    Layout layout;
    int64_t numel = 0;
    DType dtype = DType::Float32;
    bool is_contiguous = true;
    ValueId id = 0;
    std::shared_ptr<Impl> root;  // null unless this is a view
    ValueId root_id = 0;         // the root's id when this view was last read from it
    Reread reread = nullptr;     // set on a root that has been written to
    Provenance provenance;
  };

  explicit Tensor(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  void reread() const;

  std::shared_ptr<Impl> impl_;
};

using Tensors = SmallVector<Tensor, 3>;
using TensorSpan = std::span<const Tensor>;

Tensors snapshots(TensorSpan tensors);

// Notes for an error about a tensor, which the message calls `role`. Each is empty when the
// tensor's history would add nothing.
std::string shape_history(std::string_view role, const Tensor& tensor);
std::string dtype_history(std::string_view role, const Tensor& tensor);

}  // namespace sorus
