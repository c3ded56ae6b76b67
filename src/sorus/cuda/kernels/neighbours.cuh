#pragma once

// Which pixels a thread of a pooling kernel reads. This arithmetic, not memory, would set the pace
// if it were all done in 64 bits and three axes. So Int is int32_t wherever that holds every
// number, and kIsPlain says that there is neither depth nor dilation.

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/pool.h"

namespace sorus::cuda {

SORUS_INLINE int64_t quotient(int64_t number, const Divider& by) { return by.quotient(number); }

// The multiplier for 32 bits is the upper half of that for 64, rounded up.
SORUS_INLINE int32_t quotient(int32_t number, const Divider& by) {
  const auto bits = static_cast<uint32_t>(number);
  const auto multiplier = static_cast<uint32_t>(by.multiplier >> 32) + 1;
  return static_cast<int32_t>((__umulhi(bits, multiplier) + bits) >> static_cast<int>(by.shift));
}

// As Divider::peel.
template <class Int>
SORUS_INLINE Int peel(Int& number, const Divider& by) {
  const Int whole = number;
  number = quotient(whole, by);
  return whole - number * Int(by.divisor);
}

// The given tensor's positions along one axis that bear on one position of the result: a window's
// taps going forward, and the windows that cover a pixel going backward.
template <class Int, bool kIsPlain, bool kIsForward>
struct Reach {
  Reach() = default;  // for an axis that is not there
  // Peels the position along this axis off `number`.
  SORUS_INLINE Reach(const PoolAxis& axis, Int& number)
      : place(peel(number, kIsForward ? axis.output : axis.input)),
        length((kIsForward ? axis.input : axis.output).divisor) {
    const Int extent = axis.extent;
    if constexpr (kIsForward) {
      first = place * Int(axis.stride.divisor) - Int(axis.pad);
      end = min(first + extent, length);
      if constexpr (!kIsPlain) step = axis.dilation.divisor;
      if (first < 0) first += kIsPlain ? -first : quotient(step - 1 - first, axis.dilation) * step;
    } else {
      const Int padded = place + Int(axis.pad);
      first = padded < extent ? 0 : quotient(padded - extent, axis.stride) + 1;
      end = min(quotient(padded, axis.stride) + 1, length);
    }
  }

  // A dilated window may reach over a pixel without a tap on it.
  SORUS_INLINE bool has_tap(const PoolAxis& axis, Int window) const {
    if (kIsForward || kIsPlain || axis.dilation.divisor == 1) return true;
    Int offset = place + Int(axis.pad) - window * Int(axis.stride.divisor);
    return peel(offset, axis.dilation) == 0;
  }

  Int place = 0;
  Int length = 1;
  Int first = 0;
  Int end = 1;
  Int step = 1;
};

// This thread's pack of the result, and the pixels of the given tensor that bear on it.
template <class Int, bool kIsPlain, bool kIsForward>
class Neighbours {
 public:
  SORUS_INLINE explicit Neighbours(const PoolArguments& a)
      : a_(a),
        item_(static_cast<Int>(thread_in_grid())),
        image_(item_),
        pack_(peel(image_, a.packs)),
        width_(a.width, image_),
        height_(a.height, image_),
        depth_(kIsPlain ? Axis() : Axis(a.depth, image_)) {}

  SORUS_INLINE Int item() const { return item_; }
  SORUS_INLINE bool is_idle() const { return item_ >= Int(a_.items); }
  // Going backward, this thread's own pixel within its image.
  SORUS_INLINE Int pixel() const {
    return (depth_.place * Int(a_.height.input.divisor) + height_.place) *
               Int(a_.width.input.divisor) +
           width_.place;
  }

  // Calls visit(given pixel within its image, number of its pack), in row-major order.
  template <class Visit>
  SORUS_INLINE void for_each(const Visit& visit) const {
    const Int image_start = image_ * Int(a_.given_pixels);
    SORUS_KEEP_LOOP
    for (Int z = depth_.first; z < depth_.end; z += depth_.step) {
      SORUS_KEEP_LOOP
      for (Int y = height_.first; y < height_.end; y += height_.step) {
        if (!depth_.has_tap(a_.depth, z) || !height_.has_tap(a_.height, y)) continue;
        const Int row = (z * height_.length + y) * width_.length;
#pragma unroll(kIsForward ? 2 : 1)
        for (Int x = width_.first; x < width_.end; x += width_.step) {
          if (!width_.has_tap(a_.width, x)) continue;
          visit(row + x, (image_start + row + x) * Int(a_.packs.divisor) + pack_);
        }
      }
    }
  }

 private:
  using Axis = Reach<Int, kIsPlain, kIsForward>;

  const PoolArguments& a_;
  Int item_;
  Int image_;  // what is left of the item's number once the members below are peeled off
  Int pack_;
  Axis width_;
  Axis height_;
  Axis depth_;
};

}  // namespace sorus::cuda
