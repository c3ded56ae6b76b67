#include "sorus/cpu/blocks.h"

#include <bit>

namespace sorus::cpu {

Shares Shares::cheapest(int64_t rows, int64_t columns, const Costs& costs) {
  constexpr double kCyclesToWakeThreads = 5000;
  const auto cost = [&](Shares shares) {
    const auto own_rows = static_cast<double>(ceil_div(rows, shares.rows));
    const auto own_columns = static_cast<double>(ceil_div(columns, shares.columns));
    const double column = costs.column + (shares.rows > 1 ? costs.shared_column : 0);
    return own_rows * (own_columns * costs.cell + costs.row) + own_columns * column +
           (shares.rows * shares.columns > 1 ? kCyclesToWakeThreads : 0);
  };
  const int64_t threads = thread_count();
  Shares best;
  for (int64_t across = 1; across <= std::min(threads, columns); ++across) {
    const Shares shares{std::min(threads / across, rows), across};
    if (cost(shares) < cost(best)) best = shares;
  }
  return best;
}

Scratch::Scratch(int64_t floats) {
  constexpr int64_t kMostKeptFloats = int64_t{2} << 20;
  thread_local Tensor kept;
  if (floats > kMostKeptFloats) {
    memory_ = Tensor::empty({floats}, DType::Float32);
    return;
  }
  if (!kept.defined() || kept.numel() < floats) {
    kept = Tensor::empty({static_cast<int64_t>(std::bit_ceil<uint64_t>(floats))}, DType::Float32);
  }
  memory_ = kept;
}

SharedSum::SharedSum(float* result, int64_t count, int64_t terms)
    : result_(result), others_(Tensor::empty({terms - 1, count}, DType::Float32)) {}

float* SharedSum::term(int64_t number) const {
  return number == 0 ? result_ : others_.data<float>() + (number - 1) * others_.size(1);
}

void SharedSum::finish() const {
  const int64_t others = others_.size(0);
  if (others == 0) return;
  parallel_for(others_.size(1), grain_for(others), [&](int64_t first, int64_t last) {
    for (int64_t number = 1; number <= others; ++number) {
      image_kernels().add_rows({result_ + first, 0}, {term(number) + first, 0}, 1, last - first);
    }
  });
}

}  // namespace sorus::cpu
