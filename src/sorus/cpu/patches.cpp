#include "sorus/cpu/patches.h"

#include <algorithm>

namespace sorus::cpu {
namespace {

// Repeats the offsets `count` times, each time `step` further on.
void repeat(std::vector<int64_t>& offsets, int64_t count, int64_t step) {
  const auto size = static_cast<int64_t>(offsets.size());
  offsets.resize(size * count);
  for (int64_t i = 1; i < count; ++i) {
    for (int64_t j = 0; j < size; ++j) offsets[i * size + j] = offsets[j] + i * step;
  }
}

}  // namespace

Patches::Patches(const FloatConv& conv, int64_t most_pixels, int64_t staged_channels)
    : windows{0},
      taps{0},
      input_(conv.input),
      axes_{Axis{{conv.images, conv.images}}, Axis{conv.sweep.depth}, Axis{conv.sweep.height},
            Axis{conv.sweep.width}},
      pixel_stride_(staged_channels == 0        ? conv.in_channels
                    : staged_channels % 64 == 0 ? staggered(staged_channels)
                                                : staged_channels) {
  for (cut_ = kAxes - 1; cut_ > 0 && axes_[cut_].output <= most_pixels; --cut_) {
    axes_[cut_].count = axes_[cut_].output;
    most_pixels /= axes_[cut_].output;
  }
  axes_[cut_].count = block_size(axes_[cut_].output, most_pixels);
  for (int i = 0; i <= cut_; ++i) slices_ *= axes_[i].output;

  int64_t input_stride = conv.in_channels;
  int64_t stage_stride = pixel_stride_;
  for (int i = kAxes - 1; i >= 0; --i) {
    Axis& axis = axes_[i];
    axis.is_unrolled = staged_channels > 0 && axis.count * axis.size < axis.length(axis.count);
    axis.input_stride = input_stride;
    axis.stage_stride = stage_stride;
    const int64_t unit = staged_channels > 0 ? stage_stride : input_stride;
    repeat(windows, axis.count, (axis.is_unrolled ? 1 : axis.stride) * unit);
    repeat(taps, axis.size, (axis.is_unrolled ? axis.count : axis.dilation) * unit);
    input_stride *= axis.input;
    if (staged_channels > 0) stage_stride *= axis.pieces() * axis.length(axis.count);
  }
  if (staged_channels > 0) stage_floats_ = round_up(stage_stride, kLineFloats);
}

bool Patches::has_padding(const backend::Sweep& sweep) {
  return std::ranges::any_of(std::array{sweep.depth, sweep.height, sweep.width}, [](auto axis) {
    return axis.pad > 0 || !axis.holds(axis.source(axis.output - 1, axis.size - 1));
  });
}

bool Patches::is_one_patch(Span slices) const {
  return first_of(slices).counts[cut_] == slices.size();
}

Patches::Patch Patches::first_of(Span slices) const {
  Patch patch{.first_pixel = slices.first, .pixels = 1};
  int64_t outer = slices.first;
  for (int i = kAxes - 1; i >= 0; --i) {
    const Axis& axis = axes_[i];
    patch.counts[i] = axis.count;
    if (i > cut_) {
      patch.first_pixel *= axis.output;
    } else {
      patch.origin[i] = outer % axis.output;
      outer /= axis.output;
    }
    if (i == cut_) {
      const int64_t left = std::min(axis.output - patch.origin[i], slices.size());
      patch.counts[i] = block_size(left, axis.count);
    }
    patch.pixels *= patch.counts[i];
  }
  return patch;
}

float* Patches::in_place(const Patch& patch, int64_t channel) const {
  float* start = input_ + channel;
  for (int i = 0; i < kAxes; ++i)
    start += axes_[i].source(patch.origin[i], 0) * axes_[i].input_stride;
  return start;
}

template <int kAxis, class Visit>
void Patches::for_each_run(const Patch& patch, float* stage, float* input,
                           const Visit& visit) const {
  const Axis& axis = axes_[kAxis];
  const int64_t length = axis.length(patch.counts[kAxis]);
  const int64_t step = axis.step();
  for (int64_t piece = 0; piece < axis.pieces(); ++piece, stage += axis.count * axis.stage_stride) {
    const int64_t start = axis.source(patch.origin[kAxis], piece);
    const auto places_before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - start, 0);
      return std::min(step == 1 ? distance : ceil_div(distance, step), length);
    };
    const Span held{places_before(0), places_before(axis.input)};
    const auto source = [&](int64_t i) { return input + (start + i * step) * axis.input_stride; };
    for (const Span padding : {Span{0, held.first}, Span{held.last, length}}) {
      if (padding.size() == 0) continue;
      visit(Rows{stage + padding.first * axis.stage_stride, axis.stage_stride}, Rows{},
            padding.size());
    }
    if constexpr (kAxis + 1 < kAxes) {
      for (int64_t i = held.first; i < held.last; ++i) {
        for_each_run<kAxis + 1>(patch, stage + i * axis.stage_stride, source(i), visit);
      }
    } else if (held.size() > 0) {
      visit(Rows{stage + held.first * axis.stage_stride, axis.stage_stride},
            Rows{source(held.first), step * axis.input_stride}, held.size());
    }
  }
}

const float* Patches::read(const Patch& patch, Span channels, float* stage) const {
  if (!is_staged()) return in_place(patch, channels.first);
  const auto copy_rows = image_kernels().copy_rows;
  for_each_run<0>(patch, stage, input_ + channels.first, [&](Rows to, Rows from, int64_t count) {
    if (from.data == nullptr) {
      std::fill_n(to.data, count * to.stride, 0.F);
    } else {
      copy_rows(to, from, count, channels.size());
    }
  });
  return stage;
}

void Patches::add_to_input(const Patch& patch, Span channels, float* stage) const {
  const auto add_rows = image_kernels().add_rows;
  for_each_run<0>(patch, stage, input_ + channels.first, [&](Rows from, Rows to, int64_t count) {
    if (to.data != nullptr) add_rows(to, from, count, channels.size());
  });
}

}  // namespace sorus::cpu
