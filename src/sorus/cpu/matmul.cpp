#include "sorus/ops/matmul.h"

#include "sorus/core/element.h"
#include "sorus/cpu/gemm.h"
#include "sorus/cpu/loop.h"
#include "sorus/cpu/onednn.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu {
namespace {

template <class T>
Matrix<T> matrix_at(const Tensor& x, int64_t batch, bool transposed) {
  const size_t rank = x.rank();
  Matrix<T> matrix{x.data<T>(), x.strides()[rank - 2], x.strides()[rank - 1]};
  for (size_t axis = rank - 2; axis-- > 0 && x.numel() > 0; batch /= x.size(axis)) {
    matrix.data += batch % x.size(axis) * x.strides()[axis];
  }
  return transposed ? matrix.transposed() : matrix;
}

// Undefined unless the processor's bfloat16 instructions apply. A small product is widened instead,
// which costs less than planning it.
Tensor native_bfloat16_product(const Call& call) {
  constexpr int64_t kFewestElements = 1 << 14;
  const Spec& spec = call.outputs[0];
  if (spec.dtype != DType::BFloat16 || !onednn::has_bfloat16()) return {};
  const int64_t a = call.inputs[0].numel();
  const int64_t b = call.inputs[1].numel();
  if (a == 0 || b == 0 || a + b < kFewestElements) return {};
  Tensor c = Tensor::empty(spec.shape, spec.dtype);
  return onednn::matmul(call, c) ? c : Tensor();
}

Tensors matmul(const Call& call) {
  if (Tensor c = native_bfloat16_product(call); c.defined()) return {c};
  const auto& flags = call.get<prim::Matmul>();
  const Spec& spec = call.outputs[0];
  const DType dtype = is_integer(spec.dtype) ? DType::Int64 : accumulating_dtype(spec.dtype);
  const Tensor a = converted(call.inputs[0], dtype);
  const Tensor b = converted(call.inputs[1], dtype);
  const Tensor bias = call.inputs.size() == 3 ? row_major(call.inputs[2], dtype) : Tensor();
  const Tensor c = Tensor::empty(spec.shape, dtype);
  const size_t rank = c.rank();
  const int64_t m = c.size(rank - 2);
  const int64_t n = c.size(rank - 1);
  const int64_t k = a.size(rank - (flags.transpose_a ? 2 : 1));
  const int64_t batches = c.numel() == 0 ? 0 : product(c.shape(), 0, rank - 2);

  visit_among<float, double, int64_t, Complex128>(dtype, [&]<class T>() {
    // With few matrices, the threads share each one instead.
    const int64_t grain =
        batches < 4 * int64_t{thread_count()} ? batches + 1 : grain_for(m * n * k / 8);
    parallel_for(batches, grain, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        gemm<T>({m, n, k, matrix_at<T>(a, i, flags.transpose_a),
                 matrix_at<T>(b, i, flags.transpose_b), c.data<T>() + i * m * n, n,
                 bias.defined() ? bias.data<T>() : nullptr});
      }
    });
  });
  return {converted(c, spec.dtype)};
}

const KernelTable kKernels{DeviceType::Cpu, {{prim::matmul, matmul}}};

}  // namespace
}  // namespace sorus::cpu
