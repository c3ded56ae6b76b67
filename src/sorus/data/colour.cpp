// Steps that change the values of pixels.

#include <algorithm>
#include <cmath>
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

template <class T>
T luma(const T* rgb, bool as_pillow) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    return as_pillow ? (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16
                     : (9798 * rgb[0] + 19235 * rgb[1] + 3735 * rgb[2] + 0x4000) >> 15;
  } else {
    return 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
  }
}

// With 1, 3 or 4 channels, of which the fourth is kept.
template <class T>
Tensor greyed(const Image& image, const Tensor& pixels, int64_t channels, bool as_pillow) {
  const Extents from(pixels);
  const bool is_coloured = has_colour(image, pixels);
  Tensor result = Tensor::empty(
      channels == 1 ? Dims{from.height, from.width} : Dims{from.height, from.width, channels},
      pixels.dtype());
  T* out = result.data<T>();
  for (const T* in = pixels.data<T>(), *end = in + pixels.numel(); in < end; in += from.channels) {
    out[0] = is_coloured ? luma(in, as_pillow) : in[0];
    if (channels >= 3) out[1] = out[2] = out[0];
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
    T* out = result.data<T>() + y * line;
#pragma omp simd
    for (int64_t x = step; x < line - step; ++x) {
      const auto three = [&](int64_t i) { return in[i - step] + in[i] + in[i + step]; };
      const auto sum = three(x - line) + three(x) + three(x + line) + 4 * in[x];
      out[x] = saturated<T>(static_cast<float>(sum) * (1.0F / 13));
    }
  }
  return result;
}

// Moves each value to `factor` times its distance from `base(i)`.
template <class T, class Base>
void blend(const Tensor& pixels, float factor, bool truncates, const Base& base) {
  T* values = pixels.data<T>();
  const int64_t count = pixels.numel();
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
    blend<T>(pixels, factor, as_pillow, [first = base.data<T>()](int64_t i) { return first[i]; });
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
  blend<T>(pixels, factor, as_pillow, [base = static_cast<float>(level)](int64_t) { return base; });
}

// Turns the hue, keeping the largest and the smallest of red, green and blue.
template <class T>
void turn_hue(T* rgb, float sixths) {
  const float red = rgb[0], green = rgb[1], blue = rgb[2];
  const float most = std::max({red, green, blue});
  const float spread = most - std::min({red, green, blue});
  if (spread == 0) return;
  const float along = most == red     ? green - blue
                      : most == green ? blue - red + 2 * spread
                                      : red - green + 4 * spread;
  const float hue = along / spread + sixths;
  for (int channel = 0; channel < 3; ++channel) {
    // How far the hue lies from this channel's own, round a circle of 6.
    float distance = std::abs(hue - static_cast<float>(2 * channel));
    distance = std::min(distance, std::abs(distance - 6));
    rgb[channel] = saturated<T>(most - spread * std::min(std::max(distance - 1, 0.0F), 1.0F));
  }
}

Tensor require_bytes(const Image& image, const Tensor& pixels) {
  if (pixels.dtype() == DType::UInt8) return pixels;
  throw image.refusal("needs an image of uint8, but got ", pixels.dtype(), ".")
      .fix("put it before Rescale, Normalize or ToTensor.");
}

void translate(const Tensor& pixels, const uint8_t* table, int64_t first = 0, int64_t step = 1) {
  auto* bytes = pixels.data<uint8_t>();
  for (int64_t i = first, count = pixels.numel(); i < count; i += step) bytes[i] = table[bytes[i]];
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
      for (T *rgb = pixels.data<T>(), *end = rgb + pixels.numel(); rgb < end; rgb += channels) {
        turn_hue(rgb, sixths);
      }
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
