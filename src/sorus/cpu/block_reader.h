#pragma once

#include <cstddef>
#include <cstdint>

#include "sorus/cpu/loop.h"

namespace sorus::cpu {

inline constexpr int64_t kBlockBytes = 4096;

// Gives one thread one input of an element-wise loop, block by block, in the output's order.
class BlockReader {
 public:
  void open(const LoopPlan& plan, size_t operand, const Tensor& x, DType dtype) {
    plan_ = &plan;
    operand_ = operand;
    data_ = x.data();
    size_ = size_of(x.dtype());
    wanted_size_ = size_of(dtype);
    has_dtype_ = x.dtype() == dtype;
    convert_ = convert_loop(dtype, x.dtype());
    filled_ = 0;
    is_flat_ = is_constant_ = true;
    for (const LoopPlan::Axis& axis : plan.axes) {
      is_flat_ &= axis.strides[operand] == axis.strides[0];
      is_constant_ &= axis.strides[operand] == 0;
    }
  }

  const void* read(int64_t first, int64_t count) {
    if (is_flat_ && has_dtype_) return data_ + first * size_;
    if (is_flat_) {
      convert_(buffer_, 1, data_ + first * size_, 1, count);
    } else if (is_constant_) {
      if (count > filled_) convert_(buffer_, 1, data_, 0, filled_ = count);
    } else {
      const void* in_place = nullptr;
      const int64_t stride = plan_->axes.back().strides[operand_];
      plan_->for_each_run(operand_, first, count, [&](int64_t offset, int64_t done, int64_t n) {
        if (n == count && stride == 1 && has_dtype_) {
          in_place = data_ + offset * size_;
        } else {
          convert_(buffer_ + done * wanted_size_, 1, data_ + offset * size_, stride, n);
        }
      });
      if (in_place != nullptr) return in_place;
    }
    return buffer_;
  }

 private:
  const LoopPlan* plan_;
  size_t operand_;
  const std::byte* data_;
  int64_t size_;
  int64_t wanted_size_;
  int64_t filled_;
  bool has_dtype_;
  bool is_flat_;
  bool is_constant_;
  ConvertLoop convert_;
  alignas(64) std::byte buffer_[kBlockBytes];
};

}  // namespace sorus::cpu
