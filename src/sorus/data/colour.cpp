// Steps that change the values of pixels.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "sorus/data/image_steps.h"

namespace sorus::data::steps {
namespace {

using Table = std::array<uint8_t, 256>;
using Histogram = std::array<int64_t, 256>;

// Whether it has red, green and blue, perhaps with alpha, rather than only grey.
bool has_colour(const Image& image, const Tensor& pixels) {
  const int64_t channels = Extents(pixels).channels;
  if (channels == 1 || channels == 3 || channels == 4) return channels > 1;
  throw image.refusal("needs a grey or an RGB image, but got shape ", pixels.shape(), ".")
      .fix("put it before HWC2CHW or ToTensor.");
}

// The shares of red, green and blue in grey, out of 2^16.
using Weights = std::array<int32_t, 3>;
constexpr Weights kPillowWeights{19595, 38470, 7471}, kOpenCvWeights{19596, 38470, 7470};

template <class T>
T luma(const T* rgb, const Weights& weights) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    return (weights[0] * rgb[0] + weights[1] * rgb[1] + weights[2] * rgb[2] + 0x8000) >> 16;
  } else {
    return 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
  }
}

// With 1, 3 or 4 channels, of which the fourth is kept.
template <class T>
Tensor greyed(const Image& image, const Tensor& pixels, int64_t channels, bool as_pillow) {
  const Extents from(pixels);
  const Weights weights = as_pillow ? kPillowWeights : kOpenCvWeights;
  const bool is_coloured = has_colour(image, pixels);
  Tensor result = Tensor::empty(
      channels == 1 ? Dims{from.height, from.width} : Dims{from.height, from.width, channels},
      pixels.dtype());
  T* out = result.data<T>();
  const int64_t step = from.channels;
  for (const T* in = pixels.data<T>(), *end = in + pixels.numel(); in < end; in += step) {
    const T grey = is_coloured ? luma(in, weights) : in[0];
    out[0] = grey;
    if (channels >= 3) out[1] = out[2] = grey;
    if (channels == 4) out[3] = in[3];
    out += channels;
  }
  return result;
}

// Each inner pixel counts 5 times and its 8 neighbours once. The border stays as it is.
template <class T>
Tensor smoothed(const Tensor& pixels) {
  const Extents from(pixels);
  const int64_t step = from.channels, line = from.width * step;
  Tensor result = Tensor::empty(pixels.shape(), pixels.dtype());
  std::copy_n(pixels.data(), pixels.nbytes(), result.data());
  for (int64_t y = 1; y + 1 < from.height; ++y) {
    const T* in = pixels.data<T>() + y * line;
    const T *above = in - line, *below = in + line;
    T* out = result.data<T>() + y * line;
#pragma omp simd
    for (int64_t x = step; x < line - step; ++x) {
      const auto sum = above[x - step] + above[x] + above[x + step] + in[x - step] + 5 * in[x] +
                       in[x + step] + below[x - step] + below[x] + below[x + step];
      out[x] = saturated<T>(static_cast<float>(sum) * (1.0F / 13));
    }
  }
  return result;
}

void translate(const Tensor& pixels, const uint8_t* table, int64_t first = 0, int64_t step = 1) {
  auto* bytes = pixels.data<uint8_t>();
#pragma GCC unroll 4
  for (int64_t i = first, count = pixels.numel(); i < count; i += step) bytes[i] = table[bytes[i]];
}

// Moves each value to `factor` times its distance from `base(i)`.
template <class T, class Base>
void blend(T* values, int64_t count, float factor, bool truncates, Base base) {
  if (std::is_same_v<T, uint8_t>) factor = std::min(factor, 1024.0F);  // which saturates already
  const float bias = truncates && std::is_same_v<T, uint8_t> ? -0.49995F : 0;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const float from = base(i);
    values[i] = saturated<T>(from + factor * (static_cast<float>(values[i]) - from) + bias);
  }
}

template <class T>
void enhance_pixels(const Image& image, const Tensor& pixels, Enhancement what, float factor,
                    bool as_pillow) {
  if (what == Enhancement::kSaturation || what == Enhancement::kSharpness) {
    const Tensor base = what == Enhancement::kSharpness
                            ? smoothed<T>(pixels)
                            : greyed<T>(image, pixels, Extents(pixels).channels, as_pillow);
    blend(pixels.data<T>(), pixels.numel(), factor, as_pillow,
          [first = base.data<T>()](int64_t i) { return first[i]; });
    return;
  }
  double level = 0;
  if (what == Enhancement::kContrast) {
    const Tensor grey = greyed<T>(image, pixels, 1, as_pillow);
    using Sum = std::conditional_t<std::is_same_v<T, uint8_t>, int64_t, double>;
    level = std::accumulate(grey.data<T>(), grey.data<T>() + grey.numel(), Sum{0});
    level /= static_cast<double>(grey.numel());
    if (std::is_same_v<T, uint8_t>) level = std::floor(level + 0.5);
  }
  const auto base = [base = static_cast<float>(level)](int64_t) { return base; };
  if constexpr (std::is_same_v<T, uint8_t>) {
    Table table;
    std::iota(table.begin(), table.end(), 0);
    blend(table.data(), std::ssize(table), factor, as_pillow, base);
    translate(pixels, table.data());
  } else {
    blend(pixels.data<T>(), pixels.numel(), factor, as_pillow, base);
  }
}

// Compilers do not vectorise choices among floats by themselves.
using Four = float __attribute__((vector_size(16)));

Four larger(Four a, Four b) { return a > b ? a : b; }
Four smaller(Four a, Four b) { return a < b ? a : b; }

// Turns the hues, keeping the largest and the smallest of red, green and blue.
inline std::array<Four, 3> turned(Four red, Four green, Four blue, float sixths) {
  constexpr Four kZero{};
  const Four most = larger(red, larger(green, blue));
  const Four spread = most - smaller(red, smaller(green, blue));
  const Four along = most == red     ? green - blue
                     : most == green ? blue - red + 2 * spread
                                     : red - green + 4 * spread;
  const Four hue = along / larger(spread, kZero + 1e-30F) + sixths;
  const auto channel = [&](float own_hue) {
    const Four gap = larger(hue - own_hue, own_hue - hue);
    const Four distance = smaller(gap, larger(gap - 6, 6 - gap));  // round a circle of 6
    return most - spread * smaller(larger(distance - 1, kZero), kZero + 1);
  };
  return {channel(0), channel(2), channel(4)};
}

template <class T>
void turn_hues(T* all, int64_t pixels, int64_t channels, float sixths) {
  constexpr int64_t kChunk = 64;
  std::array<std::array<float, kChunk>, 3> planes{};
  std::array<std::array<T, kChunk>, 3> results{};
  for (int64_t first = 0; first < pixels; first += kChunk) {
    T* values = all + first * channels;
    const int64_t count = std::min(kChunk, pixels - first);
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 3
      for (int c = 0; c < 3; ++c) planes[c][i] = values[i * channels + c];
    }
    for (int64_t i = 0; i < count; i += 4) {
      std::array<Four, 3> rgb;
#pragma GCC unroll 3
      for (int c = 0; c < 3; ++c) std::memcpy(&rgb[c], &planes[c][i], sizeof(Four));
      rgb = turned(rgb[0], rgb[1], rgb[2], sixths);
#pragma GCC unroll 3
      for (int c = 0; c < 3; ++c) std::memcpy(&planes[c][i], &rgb[c], sizeof(Four));
    }
    for (int c = 0; c < 3; ++c) {
#pragma omp simd
      for (int64_t i = 0; i < kChunk; ++i) results[c][i] = saturated<T>(planes[c][i]);
    }
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 3
      for (int c = 0; c < 3; ++c) values[i * channels + c] = results[c][i];
    }
  }
}

Tensor require_bytes(const Image& image, const Tensor& pixels) {
  if (pixels.dtype() == DType::UInt8) return pixels;
  throw image.refusal("needs an image of uint8, but got ", pixels.dtype(), ".")
      .fix("put it before Rescale, Normalize or ToTensor.");
}

// `adapt(histogram, table)` may change a channel's table, which starts as the identity.
template <class Adapt>
ImageStep by_histogram(Adapt adapt) {
  return [adapt = std::move(adapt)](Image& image, Draws&) {
    const Tensor pixels = require_bytes(image, image.frame());
    const int64_t channels = Extents(pixels).channels, count = pixels.numel();
    const auto* bytes = pixels.data<uint8_t>();
    for (int64_t channel = 0; channel < channels; ++channel) {
      Histogram histogram{};
      for (int64_t i = channel; i < count; i += channels) ++histogram[bytes[i]];
      Table table;
      std::iota(table.begin(), table.end(), 0);
      adapt(histogram, table);
      translate(pixels, table.data(), channel, channels);
    }
  };
}

int64_t total_of(const Histogram& counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

// How many bins from `first` on are empty once `cut` values are taken from them.
template <class Bins>
int bins_within(const Bins& first, int64_t cut) {
  int bins = 0;
  while (bins < 256 && (cut -= first[bins]) >= 0) ++bins;
  return bins;
}

}  // namespace

ImageStep enhance(Enhancement what, Range factor, bool as_pillow) {
  return [=](Image& image, Draws& draws) {
    const auto drawn = static_cast<float>(factor.draw(draws));
    edit_values(image, [&]<class T>(const Tensor& pixels) {
      std::vector<T> alpha;
      const bool has_alpha = Extents(pixels).channels == 4 && as_pillow;
      T* values = pixels.data<T>();
      for (int64_t i = 3; has_alpha && i < pixels.numel(); i += 4) alpha.push_back(values[i]);
      enhance_pixels<T>(image, pixels, what, drawn, as_pillow);
      for (size_t i = 0; i < alpha.size(); ++i) values[4 * i + 3] = alpha[i];
      return pixels;
    });
  };
}

ImageStep shift_hue(Range turns) {
  return [=](Image& image, Draws& draws) {
    const auto sixths = static_cast<float>(6 * turns.draw(draws));
    edit_values(image, [&]<class T>(const Tensor& pixels) {
      if (!has_colour(image, pixels)) return pixels;
      const int64_t channels = Extents(pixels).channels;
      turn_hues(pixels.data<T>(), pixels.numel() / channels, channels, sixths);
      return pixels;
    });
  };
}

ImageStep grey(int64_t channels, bool as_pillow) {
  return [=](Image& image, Draws&) {
    edit_values(image, [&]<class T>(const Tensor& pixels) {
      if (channels != 0) return greyed<T>(image, pixels, channels == 1 ? 1 : 3, as_pillow);
      return window(greyed<T>(image, pixels, Extents(pixels).channels, as_pillow), pixels.shape());
    });
  };
}

ImageStep look_up(std::vector<uint8_t> table) {
  table.resize(256);
  return [table = std::move(table)](Image& image, Draws&) {
    translate(require_bytes(image, image.pixels()), table.data());
  };
}

ImageStep random_solarize(Range bounds) {
  return [=](Image& image, Draws& draws) {
    const auto least = static_cast<int64_t>(bounds.least), most = static_cast<int64_t>(bounds.most);
    const int64_t a = least + draws.up_to(most - least), b = least + draws.up_to(most - least);
    const int64_t first = std::min(a, b), last = a == b ? 255 : std::max(a, b);
    Table table;
    for (int i = 0; i < 256; ++i) table[i] = i >= first && i <= last ? 255 - i : i;
    translate(require_bytes(image, image.pixels()), table.data());
  };
}

ImageStep auto_contrast(double cutoff_percent, std::vector<uint8_t> ignored) {
  return by_histogram([=, ignored = std::move(ignored)](Histogram& counts, Table& table) {
    for (const uint8_t value : ignored) counts[value] = 0;
    const auto cut =
        static_cast<int64_t>(static_cast<double>(total_of(counts)) * cutoff_percent / 100);
    const int low = bins_within(counts.begin(), cut);
    const int high = 255 - bins_within(counts.rbegin(), cut);
    for (int i = 0; low < high && i < 256; ++i) {
      table[i] = std::clamp((i - low) * 255 / (high - low), 0, 255);
    }
  });
}

ImageStep equalize(bool as_pillow) {
  return by_histogram([as_pillow](const Histogram& counts, Table& table) {
    // OpenCV leaves the darkest value out of the count, and Pillow the brightest.
    const int end =
        as_pillow ? 255 - bins_within(counts.rbegin(), 0) : bins_within(counts.begin(), 0);
    const int64_t others = total_of(counts) - counts[end], step = others / 255;
    if ((as_pillow ? step : others) == 0) return;
    const float scale = 255 / static_cast<float>(others);
    for (int64_t i = 0, below = 0; i < 256; below += counts[i++]) {
      table[i] =
          as_pillow
              ? std::min<int64_t>((below + step / 2) / step, 255)
              : saturated<uint8_t>(static_cast<float>(below + counts[i] - counts[end]) * scale);
    }
  });
}

}  // namespace sorus::data::steps
