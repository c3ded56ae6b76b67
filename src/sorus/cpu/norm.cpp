// Batch normalisation of float32 data, seen as one row of channels per pixel.

#include "sorus/ops/norm.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "sorus/backend/image.h"
#include "sorus/cpu/loop.h"
#include "sorus/cpu/parallel.h"
#include "sorus/cpu/simd.h"

namespace sorus::cpu {
namespace {

using Vector = std::vector<float>;

// Sums within a chunk are kept in float32, and those of the chunks in float64, in a fixed order.
constexpr int64_t kChunkRows = 64;

struct Moments {
  std::vector<double> sums;
  std::vector<double> products;
};

// See SimdKernels::column_moments.
Moments moments(const float* a, const float* a_centre, const float* b, const float* b_centre,
                int64_t rows, int64_t channels) {
  const int64_t chunks = ceil_div(rows, kChunkRows);
  const Tensor partial = Tensor::empty({chunks, 2, channels}, DType::Float32);
  parallel_for(chunks, grain_for(kChunkRows * channels), [&](int64_t first, int64_t last) {
    for (int64_t chunk = first; chunk < last; ++chunk) {
      float* sums = partial.data<float>() + 2 * chunk * channels;
      const int64_t row = chunk * kChunkRows;
      simd().column_moments(sums, sums + channels, a + row * channels, a_centre, b + row * channels,
                            b_centre, std::min(kChunkRows, rows - row), channels);
    }
  });
  Moments total{std::vector<double>(channels), std::vector<double>(channels)};
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const float* sums = partial.data<float>() + 2 * chunk * channels;
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      total.sums[c] += sums[c];
      total.products[c] += sums[channels + c];
    }
  }
  return total;
}

Tensor transformed(const Tensor& x, const float* other, const ColumnAffine& affine) {
  Tensor result = empty_channels_last(x.shape(), DType::Float32);
  const int64_t channels = x.size(1);
  parallel_for(x.numel() / channels, grain_for(channels), [&](int64_t first, int64_t last) {
    const int64_t start = first * channels;
    simd().column_affine(result.data<float>() + start, x.data<float>() + start,
                         other ? other + start : nullptr, affine, last - first, channels);
  });
  return result;
}

Tensors batch_norm(const Call& call) {
  const Tensor x = channels_last(call.inputs[0], DType::Float32);
  const Tensor gamma = row_major(call.inputs[1]);
  const Tensor beta = row_major(call.inputs[2]);
  const int64_t channels = x.size(1);
  const int64_t rows = x.numel() / channels;
  const float* data = x.data<float>();

  // One pass gives the variance without cancellation if the data is first moved near its mean.
  Vector centre(channels);
  const int64_t sampled = std::min(rows, kChunkRows);
  const Moments sample = moments(data, centre.data(), data, centre.data(), sampled, channels);
  for (int64_t c = 0; c < channels; ++c)
    centre[c] = static_cast<float>(sample.sums[c] / static_cast<double>(sampled));
  const Moments all = moments(data, centre.data(), data, centre.data(), rows, channels);

  const Tensor mean = Tensor::empty({channels}, DType::Float32);
  const Tensor variance = Tensor::empty({channels}, DType::Float32);
  Vector scale(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double offset = all.sums[c] / static_cast<double>(rows);
    const double spread =
        std::max(all.products[c] / static_cast<double>(rows) - offset * offset, 0.0);
    mean.data<float>()[c] = static_cast<float>(centre[c] + offset);
    variance.data<float>()[c] = static_cast<float>(spread);
    scale[c] = static_cast<float>(gamma.data<float>()[c] / std::sqrt(spread + call.get<double>()));
  }
  return {transformed(x, nullptr, {mean.data<float>(), scale.data(), beta.data<float>()}), mean,
          variance};
}

Tensors batch_norm_grad(const Call& call) {
  const Tensor g = channels_last(call.inputs[0], DType::Float32);
  const Tensor x = channels_last(call.inputs[1], DType::Float32);
  const Tensor gamma = row_major(call.inputs[2]);
  const Tensor mean = row_major(call.inputs[3]);
  const Tensor variance = row_major(call.inputs[4]);
  const int64_t channels = x.size(1);
  const int64_t rows = x.numel() / channels;
  const Vector zeros(channels);
  const Moments all =
      moments(g.data<float>(), zeros.data(), x.data<float>(), mean.data<float>(), rows, channels);

  const Tensor gamma_grad = Tensor::empty({channels}, DType::Float32);
  const Tensor beta_grad = Tensor::empty({channels}, DType::Float32);
  Vector x_scale(channels);
  Vector shift(channels);
  Vector g_scale(channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double precision = 1 / (variance.data<float>()[c] + call.get<double>());
    const double scale = gamma.data<float>()[c] * std::sqrt(precision);
    gamma_grad.data<float>()[c] = static_cast<float>(all.products[c] * std::sqrt(precision));
    beta_grad.data<float>()[c] = static_cast<float>(all.sums[c]);
    x_scale[c] =
        static_cast<float>(-scale * precision * all.products[c] / static_cast<double>(rows));
    shift[c] = static_cast<float>(-scale * all.sums[c] / static_cast<double>(rows));
    g_scale[c] = static_cast<float>(scale);
  }
  const ColumnAffine affine{mean.data<float>(), x_scale.data(), shift.data(), g_scale.data()};
  return {transformed(x, g.data<float>(), affine), gamma_grad, beta_grad};
}

const KernelTable kKernels{DeviceType::Cpu,
                           {
                               {prim::batch_norm, batch_norm, gives_float32},
                               {prim::batch_norm_grad, batch_norm_grad, gives_float32},
                           }};

}  // namespace
}  // namespace sorus::cpu
