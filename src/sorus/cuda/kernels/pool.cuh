#pragma once

// Pooling. A gradient is gathered from the windows that cover a pixel, in the order in which the
// CPU spreads it.

#include <limits>

#include "sorus/cuda/kernels/neighbours.cuh"
#include "sorus/cuda/kernels/packs.cuh"

namespace sorus::cuda {

template <class T, int kWidth>
SORUS_INLINE Pack<Wide<T>, kWidth> load_given(const PoolArguments& a, int64_t number) {
  return converted<Wide<T>>(load<kWidth>(static_cast<const T*>(a.given) + number * kWidth));
}

template <class T, int kWidth>
SORUS_INLINE void store_result(const PoolArguments& a, int64_t item, Pack<Wide<T>, kWidth> wide) {
  store(static_cast<T*>(a.result) + item * kWidth, converted<T>(wide));
}

template <class T, int kWidth, class Int, bool kIsPlain>
SORUS_INLINE void max_pool(const PoolArguments& a) {
  const Neighbours<Int, kIsPlain, true> window(a);
  if (window.is_idle()) return;
  Pack<Wide<T>, kWidth> best;
  Pack<int32_t, kWidth> winners;
  SORUS_UNROLL
  for (int lane = 0; lane < kWidth; ++lane) {
    best[lane] = -std::numeric_limits<Wide<T>>::infinity();
    winners[lane] = -1;
  }
  bool is_first = true;
  window.for_each([&](Int pixel, int64_t number) {
    const auto x = load_given<T, kWidth>(a, number);
    SORUS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      const bool wins = (x[lane] > best[lane]) | (x[lane] != x[lane]) | is_first;
      best[lane] = wins ? x[lane] : best[lane];
      winners[lane] = wins ? static_cast<int32_t>(pixel) : winners[lane];
    }
    is_first = false;
  });
  store_result<T>(a, window.item(), best);
  store(a.positions + int64_t{window.item()} * kWidth, winners);
}

template <class T, int kWidth, class Int, bool kIsPlain>
SORUS_INLINE void max_pool_grad(const PoolArguments& a) {
  const Neighbours<Int, kIsPlain, false> windows(a);
  if (windows.is_idle()) return;
  Pack<Wide<T>, kWidth> sum{};
  windows.for_each([&](Int, int64_t number) {
    const Pack<int32_t, kWidth> winners = load<kWidth>(a.positions + number * kWidth);
    const auto g = load_given<T, kWidth>(a, number);
    SORUS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      if (winners[lane] == windows.pixel()) sum[lane] += g[lane];
    }
  });
  store_result<T>(a, windows.item(), sum);
}

template <class T, int kWidth, class Int, bool kIsPlain, bool kIsForward = true>
SORUS_INLINE void sum_pool(const PoolArguments& a) {
  const Neighbours<Int, kIsPlain, kIsForward> neighbours(a);
  if (neighbours.is_idle()) return;
  Pack<Wide<T>, kWidth> sum{};
  neighbours.for_each([&](Int, int64_t number) { add_to(sum, load_given<T, kWidth>(a, number)); });
  store_result<T>(a, neighbours.item(), sum);
}

template <class T, int kWidth, class Int, bool kIsPlain>
SORUS_INLINE void sum_pool_grad(const PoolArguments& a) {
  sum_pool<T, kWidth, Int, kIsPlain, false>(a);
}

}  // namespace sorus::cuda
