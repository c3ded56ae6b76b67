#pragma once

// Softmax and the losses built on it: see softmax.h.

#include <limits>

#include "sorus/cuda/kernels/softmax.h"
#include "sorus/cuda/kernels/teams.cuh"

namespace sorus::cuda {

enum class RowResult : uint8_t { Softmax, LogSoftmax, Loss, LossGradient };

template <RowResult kResult, class T, int kWidth, int kTile>
class SoftmaxThread {
 public:
  SORUS_INLINE explicit SoftmaxThread(const SoftmaxArguments& arguments) : arguments_(arguments) {
    SORUS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int64_t row = min(row_number(r), arguments.rows - 1);
      inputs_[r] = static_cast<const T*>(arguments.input) + arguments.row_starts.locate(row).offset;
      labels_[r] = kHasLabels ? arguments.labels[row * arguments.label_stride] : 0;
      gradients_[r] = kResult == RowResult::LossGradient ? gradient_of(row) : 1;
      largest_[r] = std::numeric_limits<Real>::lowest();  // finite, so that -inf has a term of 0
      sums_[r] = 0;
    }
  }

  SORUS_INLINE void run() {
    const int chunk_length = team_size() * kHeld;
    int64_t chunk = 0;
    SORUS_KEEP_LOOP
    for (;; chunk += chunk_length) {
      read(chunk);
      raise_largest(chunk > 0);
      add_terms();
      if (!kHasChunks || chunk + chunk_length >= arguments_.columns) break;
    }
    sums_ = within_team(sums_, [](Real a, Real b) { return a + b; });

    if constexpr (kResult == RowResult::Loss) {
      write_losses();
    } else {
      // Backwards: the last chunk is still here, and those before it are the likeliest in cache.
      SORUS_KEEP_LOOP
      for (;;) {
        write(chunk);
        if (!kHasChunks || chunk == 0) break;
        chunk -= chunk_length;
        read(chunk);
        SORUS_UNROLL
        for (int i = 0; i < kHeld; ++i) held_[0][i] = to_hold(held_[0][i] - largest_[0]);
      }
    }
  }

 private:
  using Real = Wide<T>;
  static constexpr int kRows = row_tile(kTile, sizeof(T)).rows;
  static constexpr int kHeld = row_tile(kTile, sizeof(T)).elements;
  static constexpr int kBlock = row_tile(kTile, sizeof(T)).threads;
  static constexpr bool kTeamIsBlock = kTile >= kFirstBlockTile;
  static constexpr bool kHasChunks = kTile == kLastTile;
  static constexpr bool kHasLabels = kResult >= RowResult::Loss;
  using ByRow = Pack<Real, kRows>;

  SORUS_INLINE int team_size() const { return kTeamIsBlock ? kBlock : 1 << arguments_.team_bits; }
  SORUS_INLINE int member() const { return threadIdx.x & (team_size() - 1); }
  // It may lie past the last row.
  SORUS_INLINE int64_t row_number(int r) const {
    if (kTeamIsBlock) return blockIdx.x;
    const int teams = kBlock >> arguments_.team_bits;
    return (int64_t{blockIdx.x} * kRows + r) * teams + (threadIdx.x >> arguments_.team_bits);
  }
  SORUS_INLINE int64_t column_stride() const {
    return kTile == 0 && kWidth == 1 ? arguments_.column_stride : 1;
  }
  // A thread's columns are counted from its first, which keeps them to 32 bits.
  SORUS_INLINE int64_t first_column(int64_t chunk) const { return chunk + member() * kWidth; }
  SORUS_INLINE int column_of(int held) const {
    return held / kWidth * kWidth * team_size() + held % kWidth;
  }
  SORUS_INLINE int relative(int64_t column, int64_t chunk) const {
    return max(int64_t{-1}, min(column - first_column(chunk), int64_t{kBlock * kHeld}));
  }

  SORUS_INLINE static Real to_hold(Real shifted) {
    return kResult == RowResult::LogSoftmax ? shifted : exp(shifted);
  }

  template <class Combine>
  SORUS_INLINE ByRow within_team(ByRow values, const Combine& combine) const {
    const auto combine_rows = [&](ByRow a, const ByRow& b) {
      SORUS_UNROLL
      for (int r = 0; r < kRows; ++r) a[r] = combine(a[r], b[r]);
      return a;
    };
    if constexpr (row_tile(kTile, sizeof(T)).largest_team <= kWarp) {
      return lanes_reduce(values, 1, team_size(), combine_rows);
    } else {
      return team_reduce(values, team_size(), combine_rows);
    }
  }

  SORUS_INLINE void read(int64_t chunk) {
    SORUS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const T* input = inputs_[r] + first_column(chunk) * column_stride();
      // Skipping an ignored row means waiting for its label, which pays unless rows are short.
      const int end = kTile > 0 && labels_[r] < 0 ? 0 : relative(arguments_.columns, chunk);
      SORUS_UNROLL
      for (int i = 0; i < kHeld; i += kWidth) {
        Pack<T, kWidth> pack;
        SORUS_UNROLL
        for (T& lane : pack.lane) lane = convert<T>(-std::numeric_limits<Real>::infinity());
        if (column_of(i) < end) pack = load<kWidth>(input + column_of(i) * column_stride());
        SORUS_UNROLL
        for (int lane = 0; lane < kWidth; ++lane) held_[r][i + lane] = convert<Real>(pack[lane]);
      }
    }
  }

  // This passes over NaN, which reaches every result through the sum.
  SORUS_INLINE void raise_largest(bool has_sums) {
    const ByRow before = largest_;
    SORUS_UNROLL
    for (int i = 0; i < kRows * kHeld; ++i) {
      largest_[i / kHeld] = fmax(largest_[i / kHeld], held_[i / kHeld][i % kHeld]);
    }
    largest_ = within_team(largest_, [](Real a, Real b) { return fmax(a, b); });
    if (has_sums) sums_[0] *= exp(before[0] - largest_[0]);
  }

  SORUS_INLINE void add_terms() {
    SORUS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      Real sum = 0;
      SORUS_UNROLL
      for (int i = 0; i < kHeld; ++i) {
        const Real shifted = held_[r][i] - largest_[r];
        sum += exp(shifted);
        held_[r][i] = to_hold(shifted);
      }
      sums_[r] += sum;
    }
  }

  SORUS_INLINE void write_losses() const {
    SORUS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (member() != 0 || row_number(r) >= arguments_.rows) continue;
      Real loss = 0;
      if (labels_[r] >= 0) {
        loss =
            largest_[r] - convert<Real>(inputs_[r][labels_[r] * column_stride()]) + log(sums_[r]);
      }
      static_cast<T*>(arguments_.output)[row_number(r)] = convert<T>(loss);
    }
  }

  SORUS_INLINE Real gradient_of(int64_t row) const {
    const auto* gradients = static_cast<const T*>(arguments_.gradients);
    if (gradients == nullptr) return Real(arguments_.gradient);
    return convert<Real>(gradients[row * arguments_.gradient_stride]);
  }

  SORUS_INLINE void write(int64_t chunk) const {
    SORUS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const int64_t row = row_number(r);
      if (row >= arguments_.rows) continue;
      // Counted in packs: NVRTC 13.0 loses sight of the alignment otherwise, and splits the stores.
      auto* output = static_cast<Pack<T, kWidth>*>(arguments_.output) +
                     (row * arguments_.columns + first_column(chunk)) / kWidth;
      const int end = relative(arguments_.columns, chunk);
      const int label = relative(labels_[r], chunk);
      const Real scale = gradients_[r] / sums_[r];
      const Real log_sum = log(sums_[r]);
      SORUS_UNROLL
      for (int i = 0; i < kHeld; i += kWidth) {
        Pack<T, kWidth> pack;
        SORUS_UNROLL
        for (int lane = 0; lane < kWidth; ++lane) {
          const Real held = held_[r][i + lane];
          Real result = kResult == RowResult::LogSoftmax ? held - log_sum : held * scale;
          if (kHasLabels && column_of(i + lane) == label) result -= gradients_[r];
          pack[lane] = convert<T>(labels_[r] < 0 ? 0 : result);
        }
        if (column_of(i) < end) output[i / kWidth * team_size()] = pack;
      }
    }
  }

  const SoftmaxArguments& arguments_;
  const T* inputs_[kRows];
  int64_t labels_[kRows];
  Real gradients_[kRows];
  ByRow largest_;
  ByRow sums_;  // of exp(x - largest)
  Real held_[kRows][kHeld];
};

template <class T, int kWidth, int kTile>
SORUS_INLINE void softmax(const SoftmaxArguments& arguments) {
  SoftmaxThread<RowResult::Softmax, T, kWidth, kTile>(arguments).run();
}

template <class T, int kWidth, int kTile>
SORUS_INLINE void log_softmax(const SoftmaxArguments& arguments) {
  SoftmaxThread<RowResult::LogSoftmax, T, kWidth, kTile>(arguments).run();
}

template <class T, int kWidth, int kTile>
SORUS_INLINE void cross_entropy(const SoftmaxArguments& arguments) {
  SoftmaxThread<RowResult::Loss, T, kWidth, kTile>(arguments).run();
}

template <class T, int kWidth, int kTile>
SORUS_INLINE void cross_entropy_grad(const SoftmaxArguments& arguments) {
  SoftmaxThread<RowResult::LossGradient, T, kWidth, kTile>(arguments).run();
}

}  // namespace sorus::cuda
