// Trains a classifier on MNIST, or on images in its format, with no Python.
//
//   train_mlp FOLDER [CHECKPOINT]
//
// FOLDER holds the four unpacked idx files.

#include <cmath>
#include <iostream>
#include <vector>

#include "sorus/data/iterator.h"
#include "sorus/data/mnist.h"
#include "sorus/formats/ckpt.h"
#include "sorus/sorus.h"

using namespace sorus;

namespace {

constexpr int64_t kHidden = 256;
constexpr int64_t kClasses = 10;
constexpr uint64_t kEpochs = 3;

data::Dataset batches(const char* folder, data::Usage usage) {
  return data::Dataset(data::mnist(folder, usage))
      .map({data::rescale(1 / 255.0, 0)}, {"image"})
      .batch(64);
}

Tensor random_weight(int64_t outputs, int64_t inputs) {
  return ops::normal({outputs, inputs}) * std::sqrt(2 / static_cast<double>(inputs));
}

Tensor predict(const std::vector<Tensor>& weights, const Tensor& images) {
  const Tensor hidden = ops::relu(ops::dense(ops::flatten(images, 1), weights[0], weights[1]));
  return ops::dense(hidden, weights[2], weights[3]);
}

double accuracy(const std::vector<Tensor>& weights, const data::Dataset& dataset) {
  double right = 0;
  double seen = 0;
  for (const Tensors& batch : data::Iterator(dataset, {})) {
    const Tensor guesses = ops::argmax(predict(weights, batch[0]), 1);
    right += ops::sum(ops::equal(guesses, batch[1])).item().to_double();
    seen += static_cast<double>(guesses.numel());
  }
  return right / seen;
}

std::vector<Tensor> train(const data::Dataset& training, const data::Dataset& test) {
  const Tensor images = (*data::Iterator(training, {}).begin())[0];
  const std::vector weights{random_weight(kHidden, images.numel() / images.size(0)),
                            ops::zeros({kHidden}), random_weight(kClasses, kHidden),
                            ops::zeros({kClasses})};

  ops::Step step{.parameters = weights,
                 .rates = std::vector(weights.size(), Tensor::scalar(0.03, DType::Float32)),
                 .weight_decays = std::vector(weights.size(), 0.0)};
  ops::Sgd sgd{.momentum = Tensor::scalar(0.9, DType::Float32)};
  for (const Tensor& weight : weights) sgd.velocities.push_back(ops::full_like(weight, 0));

  for (uint64_t epoch = 0; epoch < kEpochs; ++epoch) {
    for (const Tensors& batch : data::Iterator(training, {.seed = 1, .epoch = epoch})) {
      const auto loss = [&] { return ops::cross_entropy(predict(weights, batch[0]), batch[1]); };
      step.gradients = value_and_grad(loss, weights).gradients;
      ops::sgd_step(step, sgd);
    }
    std::cout << "epoch " << epoch + 1 << ": accuracy " << accuracy(weights, test) << '\n';
  }
  return weights;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) {
    std::cerr << "usage: train_mlp FOLDER [CHECKPOINT]\n";
    return 2;
  }
  ops::default_generator().seed(1);
  const std::vector<Tensor> weights =
      train(batches(argv[1], data::Usage::Train), batches(argv[1], data::Usage::Test));
  if (argc == 3) {
    const std::vector<ckpt::Entry> entries{{"hidden.weight", weights[0]},
                                           {"hidden.bias", weights[1]},
                                           {"head.weight", weights[2]},
                                           {"head.bias", weights[3]}};
    ckpt::save(argv[2], entries);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
