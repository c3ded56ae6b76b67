// Depthwise convolution and pooling. A vector holds adjacent channels.

#include "sorus/cpu/simd/image.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// Calls body(channel, Constant<vectors>, floats in each) for bundles of `kVectors`, or of one.
template <int kVectors, class Body>
SORUS_INLINE void for_each_bundle(int64_t channels, const Body& body) {
  int64_t c = 0;
  for (; c + kVectors * kWidth <= channels; c += kVectors * kWidth)
    body(c, Constant<kVectors>(), Constant<kWidth>());
  for_each_vector(c, channels, [&](int64_t first, auto n) { body(first, Constant<1>(), n); });
}

template <int kPixels, int kMostVectors>
SORUS_INLINE void filter_pixels(const SweptRow& row, const Stretch& stretch, int64_t first,
                                const float* weights, const Finish& finish) {
  const int64_t channels = row.channels;
  const int64_t source_step = row.source_step * channels;
  const int64_t target_step = row.target_step * channels;
  const int64_t target = stretch.first * channels + first * target_step;
  for_each_bundle<kMostVectors>(channels, [&](int64_t c, auto vectors, auto n) {
    Sums<kPixels, decltype(vectors)::value> sums;
    for (const Taps::Tap& line : row.taps) {
      const float* const source = row.source + line.source + first * source_step + c;
      const float* const line_weights = weights + line.weight + c;
      for (const Taps::Tap& tap : stretch.taps) {
        const float* const x = source + tap.source;
        const float* const weight = line_weights + tap.weight;
        sums.for_each([&](Vec& sum, int i, int j) {
          sum = sum +
                Vec::load(x + i * source_step + j * kWidth, n) * Vec::load(weight + j * kWidth, n);
        });
      }
    }
    if (finish.shift)
      sums.for_each_column([&](int j) { return Affine(finish, c + j * kWidth, n); });
    sums.for_each([&](Vec& sum, int i, int j) {
      const int64_t place = target + i * target_step + c + j * kWidth;
      if (finish.addend) sum = sum + Vec::load(finish.addend + place, n);
      clamped(sum, finish).store(row.target + place, n);
    });
  });
}

[[gnu::flatten]] void depthwise(const SweptRow& shared, const float* weights,
                                const Finish& shared_finish) {
  const SweptRow row = shared;  // copies that no store can alias
  const Finish finish = shared_finish;
  for (int64_t number = 0; number < row.stretch_count; ++number) {
    const Stretch stretch = row.stretches[number];
    int64_t i = 0;
    for (; i + 6 <= stretch.count; i += 6) filter_pixels<6, 2>(row, stretch, i, weights, finish);
    for (; i + 4 <= stretch.count; i += 4) filter_pixels<4, 2>(row, stretch, i, weights, finish);
    for (; i < stretch.count; ++i) filter_pixels<1, 4>(row, stretch, i, weights, finish);
  }
}

// For `kTaps` taps along one line of the source.
template <int kTaps>
[[gnu::flatten]] void correlate(const SweptRow& row, const Stretch& stretch, Taps::Tap line,
                                const Taps::Tap* taps, float* totals) {
  const int64_t channels = row.channels;
  const int64_t source_step = row.source_step * channels;
  for_each_bundle<4>(channels, [&](int64_t c, auto vectors, auto n) {
    constexpr int kVectors = decltype(vectors)::value;
    Sums<kTaps, kVectors> sums;
    const float* x[kTaps];
    for (int i = 0; i < kTaps; ++i) x[i] = row.source + line.source + taps[i].source + c;
    const float* const gradients = row.target + stretch.first * channels + c;
    for (int64_t pixel = 0; pixel < stretch.count; ++pixel) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        const Vec gradient = Vec::load(gradients + pixel * channels + j * kWidth, n);
#pragma GCC unroll 3
        for (int i = 0; i < kTaps; ++i) {
          sums.at[i][j] =
              sums.at[i][j] + gradient * Vec::load(x[i] + pixel * source_step + j * kWidth, n);
        }
      }
    }
    sums.for_each([&](Vec& sum, int i, int j) {
      float* const total = totals + line.weight + taps[i].weight + c + j * kWidth;
      (sum + Vec::load(total, n)).store(total, n);
    });
  });
}

void depthwise_weight_grad(const SweptRow& row, float* sums) {
  constexpr int kMostTaps = 3;
  for (const Taps::Tap line : row.taps) {
    for (int64_t number = 0; number < row.stretch_count; ++number) {
      const Stretch& stretch = row.stretches[number];
      const int64_t count = stretch.taps.last - stretch.taps.first;
      for (int64_t i = 0; i < count; i += kMostTaps) {
        with_constant<kMostTaps>(count - i, [&](auto taps) {
          correlate<decltype(taps)::value>(row, stretch, line, stretch.taps.first + i, sums);
        });
      }
    }
  }
}

// The maxima of `kPixels` windows, which is enough work to hide the loops over the taps.
template <int kPixels>
SORUS_INLINE void pool_pixels(const SweptRow& row, const Stretch& stretch, int64_t first,
                              float* positions) {
  const int64_t channels = row.channels;
  const int64_t source_step = row.source_step * channels;
  const bool has_taps = row.taps.first != row.taps.last && stretch.taps.first != stretch.taps.last;
  const Ints first_tap =
      Ints{} +
      static_cast<int32_t>(has_taps ? row.taps.first->pixel + stretch.taps.first->pixel : -1);
  for_each_vector(0, channels, [&](int64_t c, auto n) {
    Vec best[kPixels];
    Ints winner[kPixels];
    for (int i = 0; i < kPixels; ++i) {
      best[i] = -__builtin_inff();
      winner[i] = first_tap;
    }
    for (const Taps::Tap line : row.taps) {
      for (const Taps::Tap tap : stretch.taps) {
        const int64_t pixel = line.pixel + tap.pixel;
        const float* const source = row.source + line.source + tap.source + first * source_step + c;
#pragma GCC unroll 4
        for (int i = 0; i < kPixels; ++i) {
          const Vec x = Vec::load(source + i * source_step, n);
          const Ints wins = (x > best[i]) | (x != x);
          best[i] = select(wins, x, best[i]);
          winner[i] = wins ? Ints{} + static_cast<int32_t>(pixel) : winner[i];
        }
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kPixels; ++i) {
      const int64_t place = (stretch.first + first + i) * channels + c;
      const auto moved = static_cast<int32_t>(has_taps ? (first + i) * row.source_step : 0);
      best[i].store(row.target + place, n);
      Vec::from_bits(winner[i] + moved).store(positions + place, n);
    }
  });
}

[[gnu::flatten]] void max_pool(const SweptRow& shared, int32_t* positions) {
  const SweptRow row = shared;
  auto* const bits = reinterpret_cast<float*>(positions);
  for (int64_t number = 0; number < row.stretch_count; ++number) {
    const Stretch stretch = row.stretches[number];
    int64_t i = 0;
    for (; i + 4 <= stretch.count; i += 4) pool_pixels<4>(row, stretch, i, bits);
    for (; i < stretch.count; ++i) pool_pixels<1>(row, stretch, i, bits);
  }
}

}  // namespace

void add_row_sweeps(ImageKernels& table) {
  table.depthwise = depthwise;
  table.depthwise_weight_grad = depthwise_weight_grad;
  table.max_pool = max_pool;
}

}  // namespace sorus::cpu::SORUS_ISA
