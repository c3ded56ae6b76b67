#pragma once

// Pooling. A gradient is gathered from the windows that cover a pixel, in the order in which the
// CPU spreads it. Int holds any position within one padded image.

#include <limits>

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/pool.h"

namespace sorus::cuda {

// Knowing that the number is narrow spares half of the multiplications.
template <class Int>
SORUS_INLINE Int quotient(Int number, const Divider& by) {
  return static_cast<Int>(by.quotient(static_cast<std::make_unsigned_t<Int>>(number)));
}

// The given tensor's positions along one axis that bear on one position of the result.
template <class Int, bool kIsForward>
struct Reach {
  // Takes the position along this axis out of `pixel`.
  SORUS_INLINE Reach(const PoolAxis& axis, Int& pixel)
      : dilation(axis.dilation),
        stride(axis.stride.divisor),
        length((kIsForward ? axis.input : axis.output).divisor) {
    const Divider& own = kIsForward ? axis.output : axis.input;
    const Int whole = pixel;
    pixel = quotient(whole, own);
    const Int place = whole - pixel * Int(own.divisor);
    const Int extent = axis.extent;
    if constexpr (kIsForward) {
      step = dilation.divisor;
      first = place * stride - Int(axis.pad);
      end = min(first + extent, length);
      if (first < 0) first += quotient(step - 1 - first, dilation) * step;
    } else {
      padded = place + Int(axis.pad);
      first = padded < extent ? 0 : quotient(padded - extent, axis.stride) + 1;
      end = min(quotient(padded, axis.stride) + 1, length);
    }
  }

  // A dilated window may reach over a pixel without a tap on it.
  SORUS_INLINE bool has_tap(Int window) const {
    if (kIsForward || dilation.divisor == 1) return true;
    const Int offset = padded - window * stride;
    return quotient(offset, dilation) * Int(dilation.divisor) == offset;
  }

  const Divider& dilation;
  Int stride, length, first, end;
  Int step = 1;
  Int padded = 0;
};

// One thread's pack of the result, and the pixels of the given tensor that bear on it.
template <class Int, bool kIsForward>
class Neighbours {
 public:
  SORUS_INLINE Neighbours(const PoolArguments& a, int64_t item) : a_(a) {
    const int64_t pack = a.packs.peel(item);
    pixel_ = static_cast<Int>(a.result_pixels.peel(item));
    first_pack_ = item * a.given_pixels * a.packs.divisor + pack;
  }

  // Within its image.
  SORUS_INLINE Int pixel() const { return pixel_; }

  // Calls visit(given pixel within its image, number of its pack), in row-major order.
  template <class Visit>
  SORUS_INLINE void for_each(const Visit& visit) const {
    Int rest = pixel_;
    const Reach<Int, kIsForward> width(a_.width, rest);
    const Reach<Int, kIsForward> height(a_.height, rest);
    const Reach<Int, kIsForward> depth(a_.depth, rest);
    for (Int z = depth.first; z < depth.end; z += depth.step) {
      for (Int y = height.first; y < height.end; y += height.step) {
        if (!depth.has_tap(z) || !height.has_tap(y)) continue;
        const Int row = (z * height.length + y) * width.length;
        for (Int x = width.first; x < width.end; x += width.step) {
          if (width.has_tap(x)) visit(row + x, first_pack_ + (row + x) * a_.packs.divisor);
        }
      }
    }
  }

 private:
  const PoolArguments& a_;
  Int pixel_;
  int64_t first_pack_;
};

template <int kWidth, class T>
SORUS_INLINE Pack<Wide<T>, kWidth> load_given(const PoolArguments& a, int64_t number) {
  const Pack<T, kWidth> pack = static_cast<const Pack<T, kWidth>*>(a.given)[number];
  Pack<Wide<T>, kWidth> wide;
  SORUS_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) wide[lane] = Wide<T>(pack[lane]);
  return wide;
}

template <class T, int kWidth>
SORUS_INLINE void store_result(const PoolArguments& a, int64_t item, Pack<Wide<T>, kWidth> wide) {
  Pack<T, kWidth> pack;
  SORUS_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) pack[lane] = T(wide[lane]);
  static_cast<Pack<T, kWidth>*>(a.result)[item] = pack;
}

template <class T, int kWidth, class Int>
SORUS_INLINE void max_pool(const PoolArguments& a) {
  for_each_item(a.items, [&](int64_t item) {
    Pack<Wide<T>, kWidth> best;
    Pack<int32_t, kWidth> winners;
    SORUS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      best[lane] = -std::numeric_limits<Wide<T>>::infinity();
      winners[lane] = -1;
    }
    Neighbours<Int, true>(a, item).for_each([&](Int pixel, int64_t number) {
      const auto x = load_given<kWidth, T>(a, number);
      SORUS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) {
        const bool wins = (x[lane] > best[lane]) | (x[lane] != x[lane]) | (winners[lane] < 0);
        best[lane] = wins ? x[lane] : best[lane];
        winners[lane] = wins ? static_cast<int32_t>(pixel) : winners[lane];
      }
    });
    store_result<T>(a, item, best);
    store(a.positions + item * kWidth, winners);
  });
}

template <class T, int kWidth, class Int>
SORUS_INLINE void max_pool_grad(const PoolArguments& a) {
  for_each_item(a.items, [&](int64_t item) {
    const Neighbours<Int, false> windows(a, item);
    Pack<Wide<T>, kWidth> sum{};
    windows.for_each([&](Int, int64_t number) {
      const Pack<int32_t, kWidth> winners = load<kWidth>(a.positions + number * kWidth);
      const auto g = load_given<kWidth, T>(a, number);
      SORUS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) {
        sum[lane] += winners[lane] == windows.pixel() ? g[lane] : 0;
      }
    });
    store_result<T>(a, item, sum);
  });
}

template <class T, int kWidth, class Int, bool kIsForward = true>
SORUS_INLINE void sum_pool(const PoolArguments& a) {
  for_each_item(a.items, [&](int64_t item) {
    Pack<Wide<T>, kWidth> sum{};
    Neighbours<Int, kIsForward>(a, item).for_each([&](Int, int64_t number) {
      const auto x = load_given<kWidth, T>(a, number);
      SORUS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) sum[lane] += x[lane];
    });
    store_result<T>(a, item, sum);
  });
}

template <class T, int kWidth, class Int>
SORUS_INLINE void sum_pool_grad(const PoolArguments& a) {
  sum_pool<T, kWidth, Int, false>(a);
}

}  // namespace sorus::cuda
