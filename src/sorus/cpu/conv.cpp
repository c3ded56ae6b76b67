#include "sorus/cpu/conv.h"

#include <algorithm>
#include <vector>

#include "sorus/cpu/epilogue.h"
#include "sorus/cpu/gemm.h"
#include "sorus/cpu/loop.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu {
namespace {

using Target = ConvTarget;

// None is empty. The images are channels-last.
struct ConvTensors {
  Target target;
  Tensor input;
  Tensor weight;  // row-major
  Tensor output;
  Tensor bias;  // optional, for Target::Output
};

// For float64: each window is unrolled into a row of (tap, channel) values, which
// makes all three directions matrix products.
class Unrolled {
  using T = double;

 public:
  Unrolled(const prim::Conv& conv, const ConvTensors& tensors)
      : tensors_(tensors),
        sweep_(make_sweep(conv.window, tensors.input.shape(), tensors.output.shape())),
        channels_(tensors.input.size(1)),
        group_inputs_(channels_ / conv.groups),
        group_outputs_(tensors.output.size(1) / conv.groups),
        width_(sweep_.taps() * group_inputs_) {}

  void run() {
    constexpr int64_t kChunkElements = 1 << 19;
    const Target target = tensors_.target;
    const Tensor weight = target == Target::Weight
                              ? empty_channels_last(tensors_.weight.shape(), DType::Float64)
                              : channels_last(tensors_.weight, DType::Float64);
    const int64_t images = tensors_.input.size(0);
    const int64_t chunk =
        std::clamp<int64_t>(kChunkElements / sweep_.output_pixels() / width_, 1, images);
    const Tensor rows = Tensor::empty({chunk, sweep_.output_pixels(), width_}, DType::Float64);
    if (target == Target::Input) fill_with_zeros(tensors_.input);
    for (int64_t image = 0; image < images; image += chunk) {
      for (int64_t group = 0; group * group_inputs_ < channels_; ++group) {
        run_chunk(rows.data<T>(), weight.data<T>() + group * group_outputs_ * width_, group, image,
                  std::min(chunk, images - image));
      }
    }
    if (target == Target::Weight) copy_into(tensors_.weight, weight);
  }

 private:
  void run_chunk(T* rows, T* weight, int64_t group, int64_t first_image, int64_t images) {
    const int64_t stride = tensors_.output.size(1);
    const int64_t pixels = images * sweep_.output_pixels();
    T* input = tensors_.input.data<T>() + first_image * sweep_.input_pixels() * channels_ +
               group * group_inputs_;
    T* output = tensors_.output.data<T>() + first_image * sweep_.output_pixels() * stride +
                group * group_outputs_;
    if (tensors_.target == Target::Input) {
      gemm<T>(
          {pixels, width_, group_outputs_, {output, stride, 1}, {weight, width_, 1}, rows, width_});
      roll_up(input, rows, images);
      return;
    }
    unroll(rows, input, images);
    if (tensors_.target == Target::Weight) {
      gemm<T>({group_outputs_,
               width_,
               pixels,
               {output, 1, stride},
               {rows, width_, 1},
               weight,
               width_,
               nullptr,
               first_image > 0});
    } else {
      const T* bias =
          tensors_.bias.defined() ? tensors_.bias.data<T>() + group * group_outputs_ : nullptr;
      gemm<T>({pixels,
               group_outputs_,
               width_,
               {rows, width_, 1},
               {weight, 1, width_},
               output,
               stride,
               bias});
    }
  }

  // Calls visit(offset in the rows, offset in the input) for each tap of some output rows.
  template <class Visit>
  void for_each_pair(int64_t first, int64_t last, const Visit& visit) const {
    sweep_.for_each_window(
        first, last, [&](int64_t pixel, int64_t image, int64_t d, int64_t h, int64_t w) {
          sweep_.for_each_tap(d, h, w, [&](int64_t tap, int64_t source) {
            visit(pixel * width_ + tap * group_inputs_, (image + source) * channels_);
          });
        });
  }

  void unroll(T* rows, const T* input, int64_t images) const {
    const int64_t row_elements = sweep_.width.output * width_;
    parallel_for(images * sweep_.output_rows(), grain_for(row_elements),
                 [&](int64_t first, int64_t last) {
                   std::fill(rows + first * row_elements, rows + last * row_elements, 0.0);
                   for_each_pair(first, last, [&](int64_t to, int64_t from) {
#pragma omp simd
                     for (int64_t c = 0; c < group_inputs_; ++c) rows[to + c] = input[from + c];
                   });
                 });
  }

  // Windows overlap, so a thread takes whole images.
  void roll_up(T* input, const T* rows, int64_t images) const {
    parallel_for(images, grain_for(sweep_.output_pixels() * width_),
                 [&](int64_t first, int64_t last) {
                   for_each_pair(first * sweep_.output_rows(), last * sweep_.output_rows(),
                                 [&](int64_t from, int64_t to) {
#pragma omp simd
                                   for (int64_t c = 0; c < group_inputs_; ++c)
                                     input[to + c] += rows[from + c];
                                 });
                 });
  }

  const ConvTensors& tensors_;
  Sweep sweep_;
  int64_t channels_;
  int64_t group_inputs_;
  int64_t group_outputs_;
  int64_t width_;
};

void convolve_floats(const prim::Conv& conv, const ConvTensors& tensors, Finish finish) {
  std::vector<float> shift;
  if (tensors.bias.defined()) {
    shift.assign(tensors.bias.data<float>(), tensors.bias.data<float>() + tensors.bias.numel());
    for (size_t c = 0; finish.scale && c < shift.size(); ++c) {
      shift[c] = shift[c] * finish.scale[c] + finish.shift[c];
    }
    finish.shift = shift.data();
  }
  const FloatConv floats{tensors.target,
                         make_sweep(conv.window, tensors.input.shape(), tensors.output.shape()),
                         tensors.input.size(0),
                         tensors.input.size(1),
                         tensors.output.size(1),
                         conv.groups,
                         tensors.input.data<float>(),
                         tensors.weight.data<float>(),
                         tensors.output.data<float>(),
                         finish};
  if (!convolve_depthwise(floats) && !convolve_by_winograd(floats)) convolve_directly(floats);
}

Tensor convolve(Target target, const prim::Conv& conv, TensorSpan inputs, const Spec& spec,
                const Finish& finish) {
  const DType dtype = accumulating_dtype(spec.dtype);
  const Tensor result = target == Target::Weight ? Tensor::empty(spec.shape, dtype)
                                                 : empty_channels_last(spec.shape, dtype);
  const Tensor first = channels_last(inputs[0], dtype);
  if (first.numel() == 0) {
    fill_with_zeros(result);
    return converted(result, spec.dtype);
  }

  ConvTensors tensors{target};
  if (target == Target::Weight) {
    tensors = {target, first, result, channels_last(inputs[1], dtype)};
  } else {
    const bool is_forward = target == Target::Output;
    tensors = {target, is_forward ? first : result, row_major(inputs[1], dtype),
               is_forward ? result : first};
    if (inputs.size() == 3) tensors.bias = row_major(inputs[2], dtype);
  }
  dtype == DType::Float32 ? convolve_floats(conv, tensors, finish) : Unrolled(conv, tensors).run();
  return converted(result, spec.dtype);
}

template <Target kTarget>
Tensors plain_conv(const Call& call) {
  return {convolve(kTarget, call.get<prim::Conv>(), call.inputs, call.outputs[0], {})};
}

Tensors finished_conv(const Call& call) {
  const auto& [conv, epilogue] = call.get<graph::Finished<prim::Conv>>();
  return {convolve(Target::Output, conv, call.inputs.first(call.inputs.size() - epilogue.inputs()),
                   call.outputs[0], Finisher(epilogue, call.inputs).finish)};
}

const KernelTable kKernels{DeviceType::Cpu,
                           {
                               {prim::conv, plain_conv<Target::Output>},
                               {prim::conv_input_grad, plain_conv<Target::Input>},
                               {prim::conv_weight_grad, plain_conv<Target::Weight>},
                               {graph::kFinishedConv, finished_conv, fills_float32},
                           }};

}  // namespace

}  // namespace sorus::cpu
