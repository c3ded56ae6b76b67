#include "sorus/cpu/row_sweep.h"

#include <algorithm>

namespace sorus::cpu {

RowSweep::RowSweep(const backend::Sweep& sweep, int64_t channels, bool is_backward)
    : sweep_(sweep), channels_(channels), is_backward_(is_backward) {
  const Axis& axis = sweep.width;
  const int64_t target_step = is_backward ? axis.stride : 1;
  const int64_t source_step = is_backward ? 1 : axis.stride;
  std::vector<size_t> tap_ends;
  for (int64_t phase = 0; phase < std::min(target_step, target(axis)); ++phase) {
    for (int64_t place = phase; place < target(axis);) {
      // A stretch ends where any tap enters the source, or leaves it.
      int64_t count = ceil_div(target(axis) - place, target_step);
      for (int64_t tap = 0; tap < axis.size; ++tap) {
        const int64_t reach = place + axis.pad - tap * axis.dilation;
        if (is_backward && reach % axis.stride != 0) continue;
        const int64_t at = is_backward ? reach / axis.stride : axis.source(place, tap);
        if (at >= source(axis)) continue;
        count = std::min(count, ceil_div(at < 0 ? -at : source(axis) - at, source_step));
        if (at >= 0) taps_.push_back({at, at * channels, tap * channels});
      }
      stretches_.push_back({place, count});
      tap_ends.push_back(taps_.size());
      place += count * target_step;
    }
  }
  for (size_t i = 0; i < stretches_.size(); ++i) {
    stretches_[i].taps = {taps_.data() + (i == 0 ? 0 : tap_ends[i - 1]),
                          taps_.data() + tap_ends[i]};
  }
}

int64_t RowSweep::position(const Axis& axis, int64_t place, int64_t tap) const {
  int64_t at = axis.source(place, tap);
  if (is_backward_) {
    const int64_t reach = place + axis.pad - tap * axis.dilation;
    at = reach % axis.stride == 0 ? reach / axis.stride : -1;
  }
  return at < source(axis) ? at : -1;
}

SweptRow RowSweep::row_at(int64_t number, float* targets, float* sources, Taps::Tap* taps) const {
  const auto& [depth, height, width] = sweep_;
  const int64_t plane = number / target(height);
  Taps::Tap* last = taps;
  for (int64_t i = 0; i < depth.size; ++i) {
    const int64_t z = position(depth, plane % target(depth), i);
    for (int64_t j = 0; z >= 0 && j < height.size; ++j) {
      const int64_t y = position(height, number % target(height), j);
      if (y < 0) continue;
      const int64_t pixel = (z * source(height) + y) * source(width);
      *last++ = {pixel, pixel * channels_, (i * height.size + j) * width.size * channels_};
    }
  }
  const int64_t image_floats = source(depth) * source(height) * source(width) * channels_;
  return {targets + number * target(width) * channels_,
          sources + plane / target(depth) * image_floats,
          channels_,
          is_backward_ ? width.stride : 1,
          is_backward_ ? 1 : width.stride,
          {taps, last},
          stretches_.data(),
          static_cast<int64_t>(stretches_.size())};
}

}  // namespace sorus::cpu
