// Rescale and Normalize. Both are x * scale + shift, and so is any run of them.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "sorus/core/element.h"
#include "sorus/core/error.h"
#include "sorus/data/transform.h"

namespace sorus::data {
namespace {

enum class Channels : uint8_t { Ignored, Last, BeforeHeight };

struct Line {
  double scale;
  double shift;
};

// One line for each channel, or one for all.
using Lines = std::vector<Line>;

// Each plane, a run of `plane` elements, is one channel.
template <class T>
void map_planes(const T* in, float* out, int64_t count, int64_t plane, const Lines& lines) {
  for (int64_t first = 0; first < count; first += plane) {
    const Line& line = lines[first / plane % lines.size()];
    const auto scale = static_cast<float>(line.scale);
    const auto shift = static_cast<float>(line.shift);
#pragma omp simd
    for (int64_t i = first; i < first + plane; ++i) out[i] = convert<float>(in[i]) * scale + shift;
  }
}

// The channel changes with every element. Repeating the lines makes a loop that vectorises.
template <class T>
void map_pixels(const T* in, float* out, int64_t count, const Lines& lines) {
  const int64_t period = std::min(64 * std::ssize(lines), count);
  std::vector<float> scales(period);
  std::vector<float> shifts(period);
  for (int64_t i = 0; i < period; ++i) {
    scales[i] = static_cast<float>(lines[i % lines.size()].scale);
    shifts[i] = static_cast<float>(lines[i % lines.size()].shift);
  }
  for (int64_t first = 0; first < count; first += period) {
    const int64_t length = std::min(period, count - first);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      out[first + i] = convert<float>(in[first + i]) * scales[i] + shifts[i];
    }
  }
}

class Affine final : public ColumnTransform {
 public:
  Affine(Lines lines, Channels channels) : lines_(std::move(lines)), channels_(channels) {}

  TransformPtr fused_with(const Transform& next) const override {
    const auto* then = dynamic_cast<const Affine*>(&next);
    if (then == nullptr) return nullptr;
    const bool same_channels = channels_ == then->channels_ && lines_.size() == then->lines_.size();
    if (!same_channels && !ignores_channels() && !then->ignores_channels()) return nullptr;

    // Starts as the one that checks its input, whose line an error should blame.
    auto fused = std::make_shared<Affine>(ignores_channels() ? *then : *this);
    for (size_t i = 0; i < fused->lines_.size(); ++i) {
      const Line& first = lines_[i % lines_.size()];
      const Line& second = then->lines_[i % then->lines_.size()];
      fused->lines_[i] = {first.scale * second.scale, first.shift * second.scale + second.shift};
    }
    return fused;
  }

 private:
  bool ignores_channels() const { return channels_ == Channels::Ignored; }
  const char* name() const override { return ignores_channels() ? "Rescale" : "Normalize"; }

  Tensor transform(const Tensor& rows) const override {
    if (is_complex(rows.dtype())) {
      throw runtime_error(name(), " needs real numbers, but got ", rows.dtype(), ".")
          .fix("take the real part or the magnitude first.");
    }
    if (!ignores_channels()) require_images(rows);
    const int64_t plane = lines_.size() == 1 ? rows.numel() : channel_stride(rows);
    Tensor result = Tensor::empty(rows.shape(), DType::Float32);
    visit_dtype(rows.dtype(), [&]<class T>() {
      if (plane == 1) {
        map_pixels(rows.data<T>(), result.data<float>(), rows.numel(), lines_);
      } else {
        map_planes(rows.data<T>(), result.data<float>(), rows.numel(), plane, lines_);
      }
    });
    return result;
  }

  // Throws unless the images have a channel for each line.
  int64_t channel_stride(const Tensor& rows) const {
    const bool is_hwc = channels_ == Channels::Last;
    const size_t axis = rows.rank() - (is_hwc ? 1 : 3);
    const int64_t channels = rows.rank() == 3 ? 1 : rows.size(axis);
    if (channels != std::ssize(lines_)) {
      throw runtime_error("Normalize has ", lines_.size(), " means, but an image of shape ",
                          row_shape(rows), " has ", channels,
                          channels == 1 ? " channel" : " channels", " when read as ",
                          is_hwc ? "HWC." : "CHW.")
          .fix("give one mean and one std for each channel, or pass is_hwc=",
               is_hwc ? "False if the channels come first." : "True if the channels come last.");
    }
    return product(rows.shape(), axis + 1, rows.rank());
  }

  Lines lines_;
  Channels channels_;
};

}  // namespace

TransformPtr rescale(double scale, double shift) {
  return std::make_shared<Affine>(Lines{{scale, shift}}, Channels::Ignored);
}

TransformPtr normalize(const std::vector<double>& mean, const std::vector<double>& deviation,
                       bool is_hwc) {
  if (mean.empty() || mean.size() != deviation.size()) {
    throw value_error("Normalize got ", mean.size(), " values for mean and ", deviation.size(),
                      " for std.")
        .fix("give one of each for every channel.");
  }
  Lines lines;
  for (size_t i = 0; i < mean.size(); ++i) {
    if (!std::isfinite(mean[i]) || !std::isfinite(deviation[i]) || deviation[i] <= 0) {
      throw value_error("Normalize got mean ", mean[i], " and std ", deviation[i], " for channel ",
                        i, ".")
          .fix("use finite numbers, and a std above 0.");
    }
    lines.push_back({1 / deviation[i], -mean[i] / deviation[i]});
  }
  return std::make_shared<Affine>(std::move(lines),
                                  is_hwc ? Channels::Last : Channels::BeforeHeight);
}

}  // namespace sorus::data
