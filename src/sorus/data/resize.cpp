#include "sorus/data/resize.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>
#include <vector>

#include "sorus/core/element.h"
#include "sorus/core/error.h"

namespace sorus::data {
namespace {

using enum Interpolation;

// The pixels along one axis that make an output pixel, and how much each counts.
struct Tap {
  int64_t source;
  double weight;
};
using Taps = std::vector<Tap>;
using Axis = std::vector<Taps>;

double cubic(double x, double a) {
  x = std::abs(x);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

double sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

// Pillow widens its filter by the scale, and leaves out what lies beyond the border.
Taps pillow_taps(Interpolation kind, double i, double scale, int64_t size) {
  const double stretch = std::max(scale, 1.0);
  const double centre = (i + 0.5) * scale;
  const double reach = (kind == kLanczos ? 3 : 2) * stretch;
  const int64_t end = std::min(size, static_cast<int64_t>(std::floor(centre + reach + 0.5)));
  Taps taps;
  double total = 0;
  for (auto j = static_cast<int64_t>(std::max(centre - reach + 0.5, 0.0)); j < end; ++j) {
    const double x = (static_cast<double>(j) + 0.5 - centre) / stretch;
    taps.push_back({j, kind == kLanczos ? sinc(x) * sinc(x / 3) : cubic(x, -0.5)});
    total += taps.back().weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

Taps covered_taps(double i, double scale) {
  const double start = i * scale;
  Taps taps;
  for (auto j = static_cast<int64_t>(start); static_cast<double>(j) < start + scale; ++j) {
    const auto left = static_cast<double>(j);
    const double covered = std::min(left + 1, start + scale) - std::max(left, start);
    if (covered > 1e-3) taps.push_back({j, covered / scale});
  }
  return taps;
}

Taps opencv_taps(Interpolation kind, double i, double scale) {
  const auto corner = static_cast<int64_t>(i * scale);
  if (kind == kNearest) return {{corner, 1}};
  if (kind == kArea) {  // of an image that grows
    const double beyond = std::max(i + 1 - static_cast<double>(corner + 1) / scale, 0.0);
    const double share = beyond - std::floor(beyond);
    return {{corner, 1 - share}, {corner + 1, share}};
  }
  const auto position = static_cast<float>((i + 0.5) * scale - 0.5);
  const auto left = static_cast<int64_t>(std::floor(position));
  const double share = position - std::floor(position);
  if (kind == kLinear) return {{left, 1 - share}, {left + 1, share}};
  Taps taps;
  for (int j = -1; j <= 2; ++j) taps.push_back({left + j, cubic(j - share, -0.75)});
  return taps;
}

Axis plan(Interpolation kind, bool averages, int64_t from, int64_t to) {
  const double scale = 1 / (static_cast<double>(to) / static_cast<double>(from));
  const bool is_pillow = kind == kLanczos || kind == kPilCubic;
  Axis axis;
  for (int64_t pixel = 0; pixel < to; ++pixel) {
    const auto i = static_cast<double>(pixel);
    axis.push_back(is_pillow  ? pillow_taps(kind, i, scale, from)
                   : averages ? covered_taps(i, scale)
                              : opencv_taps(kind, i, scale));
    for (Tap& tap : axis.back()) tap.source = std::clamp<int64_t>(tap.source, 0, from - 1);
  }
  return axis;
}

// Each of these says how the two passes compute. For bytes, both libraries use fixed point, and
// the same pixels come out only if it is rounded where they round it.
template <class T>
struct Real {
  using Sum = double;
  static Sum weight(double w) { return w; }
  static Sum between(Sum sum) { return sum; }
  static Sum term(Sum w, Sum value) { return w * value; }
  static T finish(Sum sum) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      sum = std::clamp<Sum>(std::nearbyint(sum), Limits::min(), static_cast<Sum>(Limits::max()));
    }
    return convert<T>(sum);
  }
};

template <int kWeightBits>
struct Fixed {
  using Sum = int32_t;
  static Sum weight(double w) { return static_cast<Sum>(std::lrint(w * (1 << kWeightBits))); }
  static Sum between(Sum sum) { return sum; }
  static Sum term(Sum w, Sum value) { return w * value; }
  static uint8_t finish(Sum sum) {
    return static_cast<uint8_t>(std::clamp((sum + (1 << 21)) >> 22, 0, 255));
  }
};

struct LinearBytes : Fixed<11> {
  static Sum term(Sum w, Sum value) { return (w * (value >> 4)) >> 16; }
  static uint8_t finish(Sum sum) { return static_cast<uint8_t>((sum + 2) >> 2); }
};

struct PillowBytes : Fixed<22> {
  static Sum between(Sum sum) { return finish(sum); }
};

struct Images {
  int64_t count, height, width, channels;
};

// Resamples each row, then combines the rows.
template <class Rule, class T>
void resample(const T* in, T* out, const Images& from, const Axis& down, const Axis& across) {
  using Sum = Rule::Sum;
  const auto line = static_cast<int64_t>(across.size()) * from.channels;
  std::vector<Sum> weights, rows(from.height * line), sums(line);
  for (const Taps& taps : across) {
    for (const Tap& tap : taps) weights.push_back(Rule::weight(tap.weight));
  }
  for (int64_t image = 0; image < from.count; ++image) {
    Sum* next = rows.data();
    for (int64_t y = 0; y < from.height; ++y, in += from.width * from.channels) {
      const Sum* first_weight = weights.data();
      for (const Taps& taps : across) {
        for (int64_t channel = 0; channel < from.channels; ++channel) {
          Sum sum = 0;
          const Sum* weight = first_weight;
          for (const Tap& tap : taps) {
            sum += *weight++ * convert<Sum>(in[tap.source * from.channels + channel]);
          }
          *next++ = Rule::between(sum);
        }
        first_weight += taps.size();
      }
    }
    for (const Taps& taps : down) {
      std::ranges::fill(sums, 0);
      for (const Tap& tap : taps) {
        const Sum weight = Rule::weight(tap.weight);
        const Sum* row = rows.data() + tap.source * line;
        for (int64_t x = 0; x < line; ++x) sums[x] += Rule::term(weight, row[x]);
      }
      out = std::ranges::transform(sums, out, Rule::finish).out;
    }
  }
}

template <class T>
void pick(const T* in, T* out, const Images& from, const Axis& down, const Axis& across) {
  for (int64_t image = 0; image < from.count; ++image) {
    for (const Taps& y : down) {
      const T* row = in + (image * from.height + y[0].source) * from.width * from.channels;
      for (const Taps& x : across) {
        out = std::copy_n(row + x[0].source * from.channels, from.channels, out);
      }
    }
  }
}

class Resize final : public ColumnTransform {
 public:
  Resize(int64_t size, std::optional<int64_t> width, Interpolation kind)
      : size_(size), width_(width), kind_(kind) {}

 private:
  const char* name() const override { return "Resize"; }

  Tensor transform(const Tensor& rows) const override {
    require_images(rows);
    if (rows.numel() == 0) {
      throw runtime_error("Resize got an empty image, of shape ", row_shape(rows), ".")
          .fix("check the stage before it, such as a crop.");
    }
    Dims shape = rows.shape();
    const size_t y = rows.rank() == 3 ? 1 : shape.size() - 3;
    const Images from{product(shape, 0, y), shape[y], shape[y + 1],
                      product(shape, y + 2, shape.size())};
    const int64_t shorter = std::min(from.height, from.width);
    const int64_t height = shape[y] = width_ ? size_ : size_ * from.height / shorter;
    const int64_t width = shape[y + 1] = width_.value_or(size_ * from.width / shorter);
    if (height == from.height && width == from.width) return rows;

    // OpenCV halves an image as it interpolates, which rounds otherwise than a mean.
    const bool halves = 2 * height == from.height && 2 * width == from.width;
    const Interpolation kind = kind_ == kArea && halves ? kLinear : kind_;
    const bool averages = kind == kArea && height <= from.height && width <= from.width;
    Tensor result = Tensor::empty(shape, rows.dtype());
    const Axis down = plan(kind, averages, from.height, height);
    const Axis across = plan(kind, averages, from.width, width);
    visit_dtype(rows.dtype(), [&]<class T>() {
      auto* run = pick<T>;
      if (kind != kNearest) run = resample<Real<T>, T>;
      if constexpr (std::is_same_v<T, uint8_t>) {
        if (kind == kLinear || (kind == kArea && !averages)) run = resample<LinearBytes, T>;
        if (kind == kCubic) run = resample<Fixed<11>, T>;
        if (kind == kLanczos || kind == kPilCubic) run = resample<PillowBytes, T>;
      }
      run(rows.data<T>(), result.data<T>(), from, down, across);
    });
    return result;
  }

  int64_t size_;
  std::optional<int64_t> width_;
  Interpolation kind_;
};

}  // namespace

TransformPtr resize(int64_t size, std::optional<int64_t> width, Interpolation interpolation) {
  constexpr int64_t kLongestSide = int64_t{1} << 24;
  for (const int64_t side : {size, width.value_or(size)}) {
    if (side < 1 || side > kLongestSide) {
      throw value_error("Resize cannot make a side of ", side, " pixels.")
          .fix("use sizes from 1 to ", kLongestSide, ".");
    }
  }
  return std::make_shared<Resize>(size, width, interpolation);
}

}  // namespace sorus::data
