// Convolutions with one filter for each channel.

#include <algorithm>

#include "sorus/cpu/conv.h"
#include "sorus/cpu/row_sweep.h"
#include "sorus/cpu/simd.h"

namespace sorus::cpu {
namespace {

void filter_channels(const FloatConv& conv) {
  const bool is_backward = conv.target == ConvTarget::Input;
  const int64_t taps = conv.sweep.taps();
  const RowSweep sweep(conv.sweep, conv.groups, is_backward);
  const int64_t grain = grain_for(sweep.row_work() / 4);
  parallel_for(conv.images * sweep.rows(), grain, [&](int64_t first, int64_t last) {
    const Scratch weights(taps * conv.groups);
    simd().transpose(weights.data(), conv.groups, conv.weight, taps, conv.groups, taps, nullptr);
    sweep.for_each({first, last}, is_backward ? conv.input : conv.output,
                   is_backward ? conv.output : conv.input,
                   [&](const SweptRow& row, int64_t offset) {
                     image_kernels().depthwise(row, weights.data(), conv.finish.from(offset, 0));
                   });
  });
}

void find_weight(const FloatConv& conv) {
  const int64_t taps = conv.sweep.taps();
  const RowSweep sweep(conv.sweep, conv.groups, false);
  const Span rows{0, conv.images * sweep.rows()};
  const int64_t terms =
      std::clamp<int64_t>(rows.size() / grain_for(sweep.row_work() / 4), 1, thread_count());
  const SharedSum weight(conv.weight, taps * conv.groups, terms);
  Shares{terms}.run([&](int64_t term, int64_t) {
    const Scratch sums(taps * conv.groups);
    std::fill_n(sums.data(), taps * conv.groups, 0.F);
    sweep.for_each(rows.share(term, terms), conv.output, conv.input,
                   [&](const SweptRow& row, int64_t) {
                     image_kernels().depthwise_weight_grad(row, sums.data());
                   });
    simd().transpose(weight.term(term), taps, sums.data(), conv.groups, taps, conv.groups, nullptr);
  });
  weight.finish();
}

}  // namespace

bool convolve_depthwise(const FloatConv& conv) {
  if (conv.groups != conv.in_channels || conv.groups != conv.out_channels) return false;
  conv.target == ConvTarget::Weight ? find_weight(conv) : filter_channels(conv);
  return true;
}

}  // namespace sorus::cpu
