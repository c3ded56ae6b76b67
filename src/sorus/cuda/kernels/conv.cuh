#pragma once

// Convolutions by their definition, for those that cuDNN has no engine for. Each element of a
// result gathers its own terms, so the order of every sum is fixed.

#include "sorus/cuda/kernels/block.cuh"
#include "sorus/cuda/kernels/conv.h"

namespace sorus::cuda {

using SweepAxis = backend::Sweep::Axis;

// A pixel's number in a batch, taken apart. `size` names the sizes that it counts through.
struct Pixel {
  SORUS_INLINE Pixel(int64_t number, const backend::Sweep& sweep, int64_t SweepAxis::* size) {
    w = number % (sweep.width.*size);
    number /= sweep.width.*size;
    h = number % (sweep.height.*size);
    number /= sweep.height.*size;
    d = number % (sweep.depth.*size);
    image = number / (sweep.depth.*size);
  }

  int64_t image, d, h, w;
};

template <class T>
SORUS_INLINE Wide<T> wide_at(const void* data, int64_t offset) {
  return convert<Wide<T>>(static_cast<const T*>(data)[offset]);
}

// The window whose tap falls on this position of the input, or -1.
SORUS_INLINE int64_t window_over(const SweepAxis& axis, int64_t position, int64_t tap) {
  const int64_t start = position - axis.source(0, tap);
  const int64_t window = start / axis.stride;
  return start >= 0 && start % axis.stride == 0 && window < axis.output ? window : -1;
}

template <class T>
void conv_output(const ConvArguments& conv) {
  const backend::Sweep& sweep = conv.sweep;
  for_each_item(conv.images * sweep.output_pixels() * conv.outputs, [&](int64_t item) {
    const int64_t channel = item % conv.outputs;
    const int64_t first_input = channel / conv.group_outputs * conv.group_inputs;
    const Pixel at(item / conv.outputs, sweep, &SweepAxis::output);
    Wide<T> sum = 0;
    sweep.for_each_tap(at.d, at.h, at.w, [&](int64_t tap, int64_t source) {
      const int64_t input = (at.image * sweep.input_pixels() + source) * conv.inputs + first_input;
      const int64_t weight = (channel * sweep.taps() + tap) * conv.group_inputs;
      for (int64_t i = 0; i < conv.group_inputs; ++i) {
        sum += wide_at<T>(conv.input, input + i) * wide_at<T>(conv.weight, weight + i);
      }
    });
    static_cast<T*>(conv.output)[item] = convert<T>(sum);
  });
}

template <class T>
void conv_input(const ConvArguments& conv) {
  const backend::Sweep& sweep = conv.sweep;
  const int64_t filter_size = sweep.taps() * conv.group_inputs;
  for_each_item(conv.images * sweep.input_pixels() * conv.inputs, [&](int64_t item) {
    const int64_t channel = item % conv.inputs;
    const int64_t first_output = channel / conv.group_inputs * conv.group_outputs;
    const Pixel at(item / conv.inputs, sweep, &SweepAxis::input);
    Wide<T> sum = 0;
    for (int64_t tap = 0; tap < sweep.taps(); ++tap) {
      const Pixel in_window(tap, sweep, &SweepAxis::size);
      const int64_t d = window_over(sweep.depth, at.d, in_window.d);
      const int64_t h = window_over(sweep.height, at.h, in_window.h);
      const int64_t w = window_over(sweep.width, at.w, in_window.w);
      if (d < 0 || h < 0 || w < 0) continue;
      const int64_t row = at.image * sweep.output_rows() + d * sweep.height.output + h;
      const int64_t output = (row * sweep.width.output + w) * conv.outputs + first_output;
      const int64_t weight =
          first_output * filter_size + tap * conv.group_inputs + channel % conv.group_inputs;
      for (int64_t i = 0; i < conv.group_outputs; ++i) {
        sum +=
            wide_at<T>(conv.output, output + i) * wide_at<T>(conv.weight, weight + i * filter_size);
      }
    }
    static_cast<T*>(conv.input)[item] = convert<T>(sum);
  });
}

// A weight's sum runs over every pixel of the batch, so a whole block shares it.
template <class T>
void conv_weight(const ConvArguments& conv) {
  const backend::Sweep& sweep = conv.sweep;
  const int64_t weights = conv.outputs * sweep.taps() * conv.group_inputs;
  for (int64_t item = blockIdx.x; item < weights; item += gridDim.x) {
    const Pixel in_window(item / conv.group_inputs, sweep, &SweepAxis::size);
    const int64_t filter = in_window.image;
    const int64_t channel =
        filter / conv.group_outputs * conv.group_inputs + item % conv.group_inputs;
    Wide<T> sum = 0;
    for (int64_t i = threadIdx.x; i < conv.images * sweep.output_pixels(); i += blockDim.x) {
      const Pixel at(i, sweep, &SweepAxis::output);
      const int64_t d = sweep.depth.source(at.d, in_window.d);
      const int64_t h = sweep.height.source(at.h, in_window.h);
      const int64_t w = sweep.width.source(at.w, in_window.w);
      if (!sweep.depth.holds(d) || !sweep.height.holds(h) || !sweep.width.holds(w)) continue;
      const int64_t row = (at.image * sweep.depth.input + d) * sweep.height.input + h;
      sum += wide_at<T>(conv.input, (row * sweep.width.input + w) * conv.inputs + channel) *
             wide_at<T>(conv.output, i * conv.outputs + filter);
    }
    sum = block_reduce(sum, Wide<T>(0), [](Wide<T> a, Wide<T> b) { return a + b; });
    if (threadIdx.x == 0) static_cast<T*>(conv.weight)[item] = convert<T>(sum);
  }
}

}  // namespace sorus::cuda
