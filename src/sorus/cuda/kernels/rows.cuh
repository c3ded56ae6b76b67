#pragma once

// See rows.h.

#include "sorus/cuda/kernels/packs.cuh"
#include "sorus/cuda/kernels/rows.h"
#include "sorus/cuda/kernels/teams.cuh"

namespace sorus::cuda {

template <class Real>
SORUS_INLINE Pack<Real, 2> add_pairs(Pack<Real, 2> a, const Pack<Real, 2>& b) {
  add_to(a, b);
  return a;
}

template <class Real>
SORUS_INLINE Real inverse_deviation(const RowArguments& a, Real variance) {
  return 1 / sqrt(variance + Real(a.epsilon));
}

// A thread's share of its team's row. Teams past the last row repeat it, and write nothing.
template <class T, int kWidth>
class RowShare {
 public:
  using Real = Wide<T>;
  using Reals = Pack<Real, kWidth>;
  using Pair = Pack<Real, 2>;

  SORUS_INLINE explicit RowShare(const RowArguments& arguments)
      : a_(arguments),
        member_(threadIdx.x & (a_.team - 1)),
        row_(thread_in_grid() / a_.team),
        is_spare_(row_ >= a_.rows) {
    if (is_spare_) row_ = a_.rows - 1;
  }

  SORUS_INLINE int64_t row() const { return row_; }
  SORUS_INLINE bool leads() const { return member_ == 0 && !is_spare_; }

  SORUS_INLINE Reals read(const void* matrix, int64_t column) const {
    const auto pack = load<kWidth>(static_cast<const T*>(matrix) + row_ * a_.columns + column);
    Reals values;
    SORUS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) values[lane] = convert<Real>(pack[lane]);
    return values;
  }

  SORUS_INLINE static Reals parameter(const void* vector, int64_t column, Real absent) {
    if (vector != nullptr) return load<kWidth>(static_cast<const Real*>(vector) + column);
    Reals values;
    SORUS_UNROLL
    for (Real& lane : values.lane) lane = absent;
    return values;
  }

  // terms(column) gives a function from a lane of that pack to a pair of terms.
  template <class Terms>
  SORUS_INLINE Pair sums(const Terms& terms) const {
    Pair totals{};
    for (int64_t column = member_ * kWidth; column < a_.columns; column += a_.team * kWidth) {
      const auto term = terms(column);
      SORUS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) add_to(totals, term(lane));
    }
    return team_reduce(totals, a_.team, add_pairs<Real>);
  }

  // Likewise, with a function from a lane to its result.
  template <class Results>
  SORUS_INLINE void write(const Results& results) const {
    if (is_spare_) return;
    for (int64_t column = member_ * kWidth; column < a_.columns; column += a_.team * kWidth) {
      const auto result = results(column);
      Pack<T, kWidth> pack;
      SORUS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) pack[lane] = convert<T>(result(lane));
      store(static_cast<T*>(a_.output) + row_ * a_.columns + column, pack);
    }
  }

 private:
  const RowArguments& a_;
  int member_;
  int64_t row_;
  bool is_spare_;
};

template <class T, int kWidth>
void layer_norm(const RowArguments& a) {
  using Real = Wide<T>;
  using Pair = Pack<Real, 2>;
  const RowShare<T, kWidth> share(a);
  const auto moments_about = [&](Real centre) {
    return share.sums([&](int64_t column) {
      return [centre, x = share.read(a.input, column)](int lane) {
        return Pair{{x[lane], (x[lane] - centre) * (x[lane] - centre)}};
      };
    });
  };
  const Real mean = a.centres ? moments_about(0)[0] / Real(a.columns) : 0;
  const Real variance = moments_about(mean)[1] / Real(a.columns);
  if (share.leads()) {
    static_cast<Real*>(a.mean)[share.row()] = mean;
    static_cast<Real*>(a.variance)[share.row()] = variance;
  }
  const Real scale = inverse_deviation(a, variance);
  share.write([&](int64_t column) {
    const auto x = share.read(a.input, column);
    const auto gamma = share.parameter(a.gamma, column, 1);
    const auto beta = share.parameter(a.beta, column, 0);
    return [=](int lane) { return (x[lane] - mean) * scale * gamma[lane] + beta[lane]; };
  });
}

template <class T, int kWidth>
void layer_norm_grad(const RowArguments& a) {
  using Real = Wide<T>;
  using Pair = Pack<Real, 2>;
  const RowShare<T, kWidth> share(a);
  const Real mean = static_cast<const Real*>(a.mean)[share.row()];
  const Real scale = inverse_deviation(a, static_cast<const Real*>(a.variance)[share.row()]);
  // The standardized value, and its gradient.
  const auto pairs = [&](int64_t column) {
    const auto x = share.read(a.input, column);
    const auto g = share.read(a.gradient, column);
    const auto gamma = share.parameter(a.gamma, column, 1);
    return [=](int lane) { return Pair{{(x[lane] - mean) * scale, g[lane] * gamma[lane]}}; };
  };
  const Pair sums = share.sums([&](int64_t column) {
    return
        [at = pairs(column)](int lane) { return Pair{{at(lane)[0] * at(lane)[1], at(lane)[1]}}; };
  });
  const Real along = sums[0] / Real(a.columns);
  const Real level = a.centres ? sums[1] / Real(a.columns) : 0;
  share.write([&](int64_t column) {
    return [=, at = pairs(column)](int lane) {
      return (at(lane)[1] - level - at(lane)[0] * along) * scale;
    };
  });
}

template <class T, int kWidth>
void softmax_grad(const RowArguments& a) {
  using Real = Wide<T>;
  const RowShare<T, kWidth> share(a);
  const Real mean = share.sums([&](int64_t column) {
    const auto y = share.read(a.input, column);
    const auto g = share.read(a.gradient, column);
    return [=](int lane) { return Pack<Real, 2>{{y[lane] * g[lane], 0}}; };
  })[0];
  share.write([&](int64_t column) {
    const auto y = share.read(a.input, column);
    const auto g = share.read(a.gradient, column);
    return [=](int lane) { return y[lane] * (g[lane] - mean); };
  });
}

// Sums term(row, column) over the rows from `first` to `last`, and hands over each column's total.
template <class Real, class Term, class Finish>
SORUS_INLINE void sum_columns(int64_t first, int64_t last, int64_t columns, const Term& term,
                              const Finish& finish) {
  constexpr int kWarps = kThreads / kWarp;
  const int64_t column = int64_t{blockIdx.x} * kWarp + threadIdx.x % kWarp;
  Pack<Real, 2> total{};
  for (int64_t row = first + threadIdx.x / kWarp; row < last && column < columns; row += kWarps) {
    add_to(total, term(row, column));
  }
  total = spaced_team_reduce(total, kWarps, kWarp, add_pairs<Real>);
  if (threadIdx.x < kWarp && column < columns) finish(column, total);
}

template <class T>
void sum_bands(const ParameterSumArguments& arguments) {
  using Real = Wide<T>;
  using Pair = Pack<Real, 2>;
  const RowArguments& a = arguments.norm;
  const auto term = [&](int64_t row, int64_t column) {
    const Real x = convert<Real>(static_cast<const T*>(a.input)[row * a.columns + column]);
    const Real g = convert<Real>(static_cast<const T*>(a.gradient)[row * a.columns + column]);
    const Real scale = inverse_deviation(a, static_cast<const Real*>(a.variance)[row]);
    return Pair{{g * (x - static_cast<const Real*>(a.mean)[row]) * scale, g}};
  };
  sum_columns<Real>(
      a.rows * blockIdx.y / arguments.bands, a.rows * (blockIdx.y + 1) / arguments.bands, a.columns,
      term, [&](int64_t column, Pair total) {
        static_cast<Pair*>(arguments.partial)[blockIdx.y * a.columns + column] = total;
      });
}

template <class Real>
void add_bands(const ParameterSumArguments& a) {
  using Pair = Pack<Real, 2>;
  const int64_t columns = a.norm.columns;
  const auto term = [&](int64_t band, int64_t column) {
    return static_cast<const Pair*>(a.partial)[band * columns + column];
  };
  sum_columns<Real>(0, a.bands, columns, term, [&](int64_t column, Pair total) {
    static_cast<Real*>(a.of_gamma)[column] = total[0];
    static_cast<Real*>(a.of_beta)[column] = total[1];
  });
}

}  // namespace sorus::cuda
