// The vector kernels against the plain float64 ones, on seeded random shapes whose edges fall
// anywhere in a vector or a tile. Under the sanitizers, this is what checks their bounds.

#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <vector>

#include "sorus/core/philox.h"
#include "sorus/ops/group_norm.h"
#include "sorus/sorus.h"

namespace sorus {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

class Kernels : public testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(sizes_);
  }

  // Laid out with a random pair of axes swapped.
  Tensor random(Dims shape) {
    const auto last = static_cast<int64_t>(shape.size()) - 1;
    const int64_t axis = between(0, last);
    std::swap(shape[axis], shape[last]);
    return ops::swap_axes(ops::normal(shape, DType::Float32, values_), axis, last);
  }

  static void expect_agreement(const Function& function, const std::vector<Tensor>& floats) {
    std::vector<Tensor> doubles;
    doubles.reserve(floats.size());
    for (const Tensor& x : floats) doubles.push_back(ops::cast(x, DType::Float64));
    const auto results = [&](const std::vector<Tensor>& inputs) {
      auto [value, tensors] = value_and_grad([&] { return ops::square(function(inputs)); }, inputs);
      tensors.push_back(value);
      return tensors;
    };
    const std::vector<Tensor> actual = results(floats);
    const std::vector<Tensor> expected = results(doubles);
    for (size_t i = 0; i < actual.size(); ++i) {
      const Tensor gap = ops::max(ops::abs(actual[i] - expected[i]));
      EXPECT_LT((gap / (ops::max(ops::abs(expected[i])) + 1)).item().to_double(), 2e-4)
          << "result " << i << " for an input of shape " << to_text(floats[0].shape());
    }
  }

  Window random_window(size_t rank) {
    Window window;
    for (size_t axis = 0; axis < rank; ++axis) {
      window.size.push_back(between(1, 3));
      window.stride.push_back(between(1, 3));
      window.dilation.push_back(between(1, 2));
      window.pad_before.push_back(between(0, window.size.back() - 1));
      window.pad_after.push_back(between(0, window.size.back() - 1));
    }
    window.fit = static_cast<Window::Fit>(between(0, 2));
    return window;
  }

  Tensor random_image(int64_t channels, size_t rank) {
    Dims sizes;
    while (sizes.size() < rank) sizes.push_back(between(5, rank == 3 ? 6 : 12));
    return random(image_shape(between(1, 3), channels, sizes));
  }

 private:
  std::mt19937_64 sizes_{1};  // NOLINT(bugprone-random-generator-seed)
  ops::Generator values_{1};
};

TEST_F(Kernels, Dense) {
  for (int round = 0; round < 40; ++round) {
    const int64_t inputs = between(1, round % 8 == 0 ? 700 : 80);
    const int64_t outputs = between(1, 150);
    expect_agreement(
        [](const auto& x) { return ops::dense(x[0], x[1], x[2]); },
        {random({between(1, 80), inputs}), random({outputs, inputs}), random({outputs})});
  }
}

TEST_F(Kernels, DenseBetweenRelus) {
  for (int round = 0; round < 3; ++round) {
    const int64_t inputs = between(200, 230);
    const int64_t outputs = between(400, 430);
    expect_agreement(
        [](const auto& x) { return ops::relu(ops::dense(ops::relu(x[0]), x[1], x[2])); },
        {random({between(32, 40), inputs}), random({outputs, inputs}), random({outputs})});
  }
}

TEST_F(Kernels, Convolution) {
  for (int round = 0; round < 60; ++round) {
    const Window window = random_window(between(1, 3));
    const int64_t groups = between(1, 3);
    const int64_t inputs = between(1, round % 2 == 0 ? 3 : 18);
    const int64_t outputs = groups * between(1, round % 3 == 0 ? 1 : 18);
    expect_agreement([&](const auto& x) { return ops::conv(x[0], x[1], x[2], window, groups); },
                     {random_image(inputs * groups, window.rank()),
                      random(image_shape(outputs, inputs, window.size)), random({outputs})});
  }
}

// Wide enough for Winograd's scheme.
TEST_F(Kernels, ThreeByThreeConvolution) {
  for (const int64_t stride : {1, 2}) {
    const Window window{{3, 3}, {stride, stride}, {1, 1}, {1, 1}, {1, 1}};
    const int64_t inputs = between(33, 40);
    expect_agreement([&](const auto& x) { return ops::conv(x[0], x[1], {}, window, 1); },
                     {random({2, inputs, 16, 15}), random({between(33, 40), inputs, 3, 3})});
  }
}

TEST_F(Kernels, Attention) {
  for (int round = 0; round < 8; ++round) {
    const int64_t queries = between(1, 70);
    const int64_t keys = between(1, 70);
    const int64_t depth = between(1, 35);
    const Tensor bias = round % 2 == 0 ? random({queries, keys}) : Tensor();
    prim::Attention options{.scale = 0.3};
    if (round % 3 == 0) options.lookahead = 0;
    expect_agreement(
        [&](const auto& x) {
          const Tensor own_bias = round % 2 == 0 ? ops::cast(bias, x[0].dtype()) : bias;
          return ops::attention(x[0], x[1], x[2], own_bias, options);
        },
        {random({1, 2, queries, depth}), random({1, 2, keys, depth}),
         random({1, 2, keys, between(1, 35)})});
  }
}

TEST_F(Kernels, LayerAndGroupNorm) {
  for (int round = 0; round < 12; ++round) {
    const int64_t channels = 2 * between(2, 35);
    const Tensor gamma = random({channels});
    const Tensor beta = random({channels});
    expect_agreement(
        [&](const auto& x) {
          return ops::gelu(ops::layer_norm(x[0], 1, x[1], x[2], 1e-5, round % 2 == 0).values);
        },
        {random({between(1, 9), channels}), gamma, beta});
    expect_agreement(
        [](const auto& x) { return ops::tanh(ops::group_norm(x[0], 2, x[1], x[2], 1e-5).values); },
        {random_image(channels, 2), gamma, beta});
  }
}

TEST_F(Kernels, DrawsArePhiloxsWordsBitForBit) {
  constexpr int64_t kCount = 40'003;
  constexpr uint64_t kSeed = 0xfedcba9876543210;
  const ops::Generator generator(kSeed);
  const Tensor uniform = ops::uniform({kCount}, DType::Float32, generator);
  const Tensor kept = ops::dropout(ops::ones({kCount}), 0.5, {kCount}, generator);
  for (int64_t i = 0; i < kCount; ++i) {
    const auto word = [&](uint64_t stream) {
      return Philox{kSeed, stream}.block(i / 4).word[i % 4];
    };
    ASSERT_EQ(uniform.data<float>()[i], static_cast<float>(word(0) >> 8) * 0x1p-24F) << i;
    ASSERT_EQ(kept.data<float>()[i], word(1) >> 31 == 0 ? 0 : 2) << i;
  }
}

TEST_F(Kernels, Recurrence) {
  for (int round = 0; round < 16; ++round) {
    const prim::Recurrence recurrence{static_cast<math::CellKind>(round % 4), round % 3 == 0};
    const prim::CellLayout cell(recurrence.cell);
    const int64_t steps = between(1, 4);
    const int64_t batch = between(1, 30);
    const int64_t size = between(1, 70);
    const int64_t rows = cell.gates * size;
    const Tensor is_real = ops::mod(ops::reshape(ops::iota(steps * batch), {steps, batch}), 5);
    std::vector<Tensor> inputs{random({steps, batch, 3}), random({rows, 3}),
                               random({rows, size}) / 8, random({rows}), random({rows})};
    for (size_t s = 0; s < cell.states; ++s) inputs.push_back(random({batch, size}));
    expect_agreement(
        [&](const auto& x) {
          const Tensors y = ops::recur(x[0], {x[1], x[2], x[3], x[4]}, TensorSpan(x).subspan(5),
                                       is_real, recurrence);
          return y[0] + y.back();
        },
        inputs);
  }
}

TEST_F(Kernels, Pooling) {
  for (int round = 0; round < 30; ++round) {
    const Window window = random_window(between(1, 3));
    expect_agreement(
        [&](const auto& x) {
          return ops::max_pool(x[0], window) + ops::avg_pool(x[0], window, false);
        },
        {random_image(between(1, 35), window.rank())});
  }
}

TEST_F(Kernels, BatchNorm) {
  for (int round = 0; round < 20; ++round) {
    const int64_t channels = between(1, 35);
    const auto normalise = [&](const auto& x) {
      const ops::BatchNormState state{x[1], x[2], ops::zeros({channels}), ops::ones({channels})};
      return ops::tanh(ops::batch_norm(x[0], state, true, 0.9, 1e-5));
    };
    expect_agreement(normalise,
                     {random_image(channels, 2), random({channels}), random({channels})});
  }
}

TEST_F(Kernels, SoftmaxAndCrossEntropy) {
  for (int round = 0; round < 30; ++round) {
    const int64_t rows = between(1, 9);
    const int64_t classes = between(1, 70);
    const Tensor labels = ops::mod(ops::iota(rows) * 5, classes + 1) - 1;
    expect_agreement(
        [&](const auto& x) {
          return ops::softmax(x[0]) * ops::log_softmax(x[0], 0) +
                 ops::cross_entropy(x[0], labels,
                                    {.ignore_index = -1, .reduction = ops::Reduction::Sum});
        },
        {random({rows, classes})});
  }
}

TEST_F(Kernels, ElementwiseReductionsAndIndexing) {
  for (int round = 0; round < 30; ++round) {
    const Dims shape{between(1, 5), between(1, 200), between(1, 70)};
    const int64_t axis = between(0, 2);
    const Tensor index = ops::mod(ops::iota(7) * 3, shape[axis]);
    expect_agreement(
        [&](const auto& x) {
          const Tensor y = ops::erf(x[0]) * ops::sigmoid(x[1]) + ops::log1p(ops::exp(x[0]));
          const Tensor joined =
              ops::concat(Tensors{ops::take(y, index, axis), ops::relu(x[0])}, axis);
          return ops::mean(joined, Dims{axis}) + ops::max(x[0], Dims{axis});
        },
        {random(shape), random({shape[1], 1})});
  }
}

TEST_F(Kernels, OptimizerSteps) {
  for (int round = 0; round < 10; ++round) {
    const Dims shape{between(1, 50'000)};
    const Tensor start = random(shape);
    const Tensor gradient = random(shape);
    const auto trained = [&](DType dtype) {
      const auto state = [&] { return std::vector{ops::zeros(shape, dtype)}; };
      const ops::Step step{{ops::copy(ops::cast(start, dtype))},
                           {ops::cast(gradient, dtype)},
                           {Tensor::scalar(0.1, DType::Float32)},
                           {0.01}};
      const ops::Sgd sgd{
          state(), {ops::ones(shape, dtype)}, Tensor::scalar(0.9, DType::Float32), 0.5};
      const ops::Adam adam{state(), state(), state(), ops::ones({}), ops::ones({})};
      for (int i = 0; i < 2; ++i) {
        ops::sgd_step(step, sgd);
        ops::adam_step(step, adam);
      }
      return step.parameters[0];
    };
    const Tensor gaps = ops::abs(trained(DType::Float32) - trained(DType::Float64));
    EXPECT_LT(ops::mean(gaps).item().to_double(), 1e-6);
  }
}

}  // namespace
}  // namespace sorus
