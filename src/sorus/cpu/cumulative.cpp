#include "sorus/ops/cumulative.h"

#include <algorithm>
#include <array>

#include "sorus/core/element.h"
#include "sorus/cpu/loop.h"
#include "sorus/cpu/parallel.h"
#include "sorus/ops/element_math.h"

namespace sorus::cpu {
namespace {

constexpr int64_t kColumns = 256;  // that run down the axis together

// A running float32 total would stop growing at 2²⁴ times its terms.
template <class T>
using Running = std::conditional_t<std::is_same_v<T, float>, double, T>;

template <class Function, class T>
void along_row(T* out, const T* in, int64_t size) {
  Running<T> total = out[0] = in[0];
  for (int64_t i = 1; i < size; ++i) {
    total = Function::apply(total, Running<T>{in[i]});
    out[i] = static_cast<T>(total);
  }
}

template <class Function, class T>
void down_columns(T* out, const T* in, int64_t size, int64_t stride, int64_t columns) {
  std::array<Running<T>, kColumns> totals;
  for (int64_t j = 0; j < columns; ++j) totals[j] = out[j] = in[j];
  for (int64_t row = stride; row < size * stride; row += stride) {
#pragma omp simd
    for (int64_t j = 0; j < columns; ++j) {
      totals[j] = Function::apply(totals[j], Running<T>{in[row + j]});
      out[row + j] = static_cast<T>(totals[j]);
    }
  }
}

template <class Function, class... MoreTypes>
Tensors accumulate(const Call& call) {
  const auto& [shape, dtype] = call.outputs[0];
  if (call.inputs[0].numel() == 0) return {Tensor::empty(shape, dtype)};
  const Tensor x = row_major(call.inputs[0], accumulating_dtype(dtype));
  const Tensor result = Tensor::empty(shape, x.dtype());
  const auto axis = call.get<int64_t>();
  const int64_t size = shape[axis];
  const int64_t inner = product(shape, axis + 1, shape.size());
  const int64_t bands = ceil_div(inner, kColumns);
  const int64_t outer = product(shape, 0, axis);
  visit_among<float, double, int64_t, uint64_t, MoreTypes...>(x.dtype(), [&]<class T>() {
    const auto run = [&, out = result.data<T>(), in = x.data<T>()](int64_t first, int64_t last) {
      for (int64_t band = first; band < last; ++band) {
        const int64_t column = band % bands * kColumns;
        const int64_t start = band / bands * size * inner + column;
        if (inner == 1) {
          along_row<Function>(out + start, in + start, size);
        } else {
          down_columns<Function>(out + start, in + start, size, inner,
                                 std::min(kColumns, inner - column));
        }
      }
    };
    parallel_for(outer * bands, grain_for(size * std::min(kColumns, inner)), run);
  });
  return {converted(result, dtype)};
}

const KernelTable kCumulativeKernels{DeviceType::Cpu,
                                     {
                                         {prim::cumsum, accumulate<math::Add, Complex128>},
                                         {prim::cumprod, accumulate<math::Mul, Complex128>},
                                         {prim::cummax, accumulate<math::Maximum>},
                                         {prim::cummin, accumulate<math::Minimum>},
                                     }};

}  // namespace
}  // namespace sorus::cpu
