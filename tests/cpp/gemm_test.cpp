// Products against plain ones in float64, with every option and each order of their operands.

#include "sorus/cpu/gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "sorus/core/apply.h"
#include "sorus/cpu/onednn.h"
#include "sorus/cpu/runtime.h"
#include "sorus/sorus.h"

namespace sorus::cpu {
namespace {

class ProductKernels : public testing::Test {
 protected:
  void TearDown() override { set_thread_count(threads_); }

  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random_);
  }

  std::vector<float> values(int64_t count) {
    std::vector<float> result(count);
    for (float& value : result) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    return result;
  }

  // By rows or by columns, and at times with gaps. `memory` ends with the last element.
  Matrix<float> matrix(std::vector<float>& memory, int64_t rows, int64_t columns) {
    const bool by_rows = between(0, 1) == 0;
    const int64_t step = between(0, 9) == 0 ? 2 : 1;
    const int64_t stride = (by_rows ? columns : rows) * step + between(0, 1) * between(1, 40);
    Matrix<float> x{nullptr, by_rows ? stride : step, by_rows ? step : stride};
    memory = values((rows - 1) * x.row_stride + (columns - 1) * x.column_stride + 1);
    x.data = memory.data();
    return x;
  }

  void check(int64_t m, int64_t n, int64_t k) {
    std::vector<float> a;
    std::vector<float> b;
    const std::vector<float> bias = values(n);
    const int64_t stride = n + between(0, 1) * 3;
    const std::vector<float> before = values((m - 1) * stride + n);
    std::vector<float> c = before;
    Product<float> p{m, n, k, matrix(a, m, k), matrix(b, k, n), c.data(), stride};
    p.accumulate = between(0, 2) == 0;
    p.bias = !p.accumulate && between(0, 1) == 0 ? bias.data() : nullptr;
    p.scale = between(0, 1) == 0 ? 1 : -0.5F;
    p.relu = between(0, 3) == 0;
    set_thread_count(static_cast<int>(between(1, 4)));
    gemm(p);

    // Of a large product, a sample that falls on every row and column.
    const int64_t step = m * n * k < (1 << 18) ? 1 : 13;
    for (int64_t place = std::ssize(c) - 1; place >= 0; place -= step) {
      const int64_t i = place / stride;
      const int64_t j = place % stride;
      double expected = before[place];
      if (j < n) {
        double sum = 0;
        for (int64_t u = 0; u < k; ++u) sum += double{*p.a.at(i, u)} * *p.b.at(u, j);
        expected = sum * p.scale + (p.accumulate ? expected : p.bias ? bias[j] : 0);
        if (p.relu) expected = std::max(expected, 0.0);
      }
      ASSERT_NEAR(c[place], expected, 1e-5 * std::sqrt(k))
          << "at (" << i << ", " << j << ") for m, n, k = " << m << ", " << n << ", " << k;
    }
  }

 private:
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed)
  int threads_ = thread_count();
};

TEST_F(ProductKernels, AnyShape) {
  const auto size = [&] {
    constexpr int64_t kLimits[] = {1, 5, 20, 140, 600};
    return between(1, kLimits[between(0, 4)]);
  };
  for (int round = 0; round < 400; ++round) {
    const int64_t m = size();
    const int64_t n = size();
    check(m, n, size());
  }
}

// In float32 on a processor without bfloat16 instructions, which still checks the descriptions.
TEST_F(ProductKernels, StacksThroughOneDnn) {
  if (!onednn_version()) GTEST_SKIP() << "the portable build";
  const DType dtype = onednn::has_bfloat16() ? DType::BFloat16 : DType::Float32;
  ops::Generator generator(1);
  const auto random = [&](Dims shape) {
    const auto last = static_cast<int64_t>(shape.size()) - 1;
    const int64_t axis = between(0, last);
    std::swap(shape[axis], shape[last]);
    return ops::swap_axes(ops::cast(ops::normal(shape, DType::Float32, generator), dtype), axis,
                          last);
  };
  int accepted = 0;
  for (int round = 0; round < 24; ++round) {
    const prim::Matmul flags{round % 2 == 0, round % 4 < 2};
    const int64_t batch = between(1, 3);
    const int64_t m = between(1, 40);
    const int64_t n = between(1, 40);
    const int64_t k = between(1, 40);
    Tensors inputs{random(flags.transpose_a ? Dims{batch, k, m} : Dims{batch, m, k}),
                   random(flags.transpose_b ? Dims{batch, n, k} : Dims{batch, k, n})};
    if (round % 3 == 0) inputs.push_back(random({n}));
    const Tensor actual = Tensor::empty({batch, m, n}, dtype);
    if (!onednn::matmul({prim::matmul, inputs, flags, kCpu, {}}, actual)) continue;
    ++accepted;
    for (Tensor& input : inputs) input = ops::cast(input, DType::Float64);
    const Tensor expected = apply_one(prim::matmul, inputs, flags);
    const Tensor gap = ops::abs(actual - expected) / (ops::abs(expected) + 1);
    EXPECT_LT(ops::max(gap).item().to_double(), dtype == DType::Float32 ? 1e-5 : 2e-2) << round;
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace sorus::cpu
