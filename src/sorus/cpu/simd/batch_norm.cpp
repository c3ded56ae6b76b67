// The passes of batch normalisation. Each reads its rows in order, a few at a time, so that they
// share the loads of what belongs to a channel.

#include "sorus/cpu/simd/image.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// Calls body(channel, floats, each) for the vectors of each few rows, where each(visit) calls
// visit(offset) for that vector in each of those rows.
template <class Body>
SORUS_INLINE void for_each_column(const NormRows& norm, const Body& body) {
  constexpr int kRows = 4;
  const auto run = [&](int64_t row, auto rows) {
    for_each_vector(0, norm.channels, [&](int64_t c, auto n) {
      body(c, n, [&](const auto& visit) {
#pragma GCC unroll 4
        for (int i = 0; i < decltype(rows)::value; ++i) visit((row + i) * norm.channels + c);
      });
    });
  };
  int64_t row = 0;
  for (; row + kRows <= norm.rows; row += kRows) run(row, Constant<kRows>());
  for (; row < norm.rows; ++row) run(row, Constant<1>());
}

// `factor_for(channel, floats)` gives a function of an offset and of the centred x there.
template <class FactorFor>
SORUS_INLINE void sum_moments(float* sums, float* products, const NormRows& norm,
                              const FactorFor& factor_for) {
  __builtin_memset(sums, 0, norm.channels * sizeof(float));
  __builtin_memset(products, 0, norm.channels * sizeof(float));
  for_each_column(norm, [&](int64_t c, auto n, const auto& each) {
    const Vec centre = Vec::load(norm.centre + c, n);
    const auto factor_at = factor_for(c, n);
    Vec sum = 0.F;
    Vec product = 0.F;
    each([&](int64_t at) {
      const Vec centred = Vec::load(norm.x + at, n) - centre;
      const Vec factor = factor_at(at, centred);
      sum = sum + factor;
      product = product + factor * centred;
    });
    (sum + Vec::load(sums + c, n)).store(sums + c, n);
    (product + Vec::load(products + c, n)).store(products + c, n);
  });
}

[[gnu::flatten]] void norm_moments(float* sums, float* products, const NormRows& shared) {
  const NormRows norm = shared;  // a copy that no store can alias
  sum_moments(sums, products, norm,
              [](int64_t, auto) { return [](int64_t, Vec centred) { return centred; }; });
}

[[gnu::flatten]] void normalise(float* out, const NormRows& shared) {
  const NormRows norm = shared;
  for_each_column(norm, [&](int64_t c, auto n, const auto& each) {
    const Vec centre = norm.centre ? Vec::load(norm.centre + c, n) : 0.F;
    const Affine affine(norm.finish, c, n);
    each([&](int64_t at) {
      Vec y = affine(Vec::load(norm.x + at, n) - centre);
      if (norm.finish.addend) y = y + Vec::load(norm.finish.addend + at, n);
      clamped(y, norm.finish).store(out + at, n);
    });
  });
}

SORUS_INLINE Vec passing(Vec gradient, Vec result, const Finish& finish) {
  if (finish.lowest == -__builtin_inff()) return gradient;
  return select((result > finish.lowest) & (result.lanes <= finish.highest), gradient, 0.F);
}

[[gnu::flatten]] void norm_grad_moments(float* sums, float* products, const NormRows& shared,
                                        const float* values, const NormGate& shared_gate) {
  const NormRows norm = shared;
  const NormGate gate = shared_gate;
  if (gate.clamped) {
    sum_moments(sums, products, norm, [&](int64_t, auto n) {
      return [&, n](int64_t at, Vec) {
        Vec gradient = Vec::load(values + at, n);
        if (gate.more) gradient = gradient + Vec::load(gate.more + at, n);
        gradient = select(Vec::load(gate.clamped + at, n) > 0.F, gradient, 0.F);
        gradient.store(gate.passed + at, n);
        return gradient;
      };
    });
    return;
  }
  sum_moments(sums, products, norm, [&](int64_t c, auto n) {
    return [&, n, affine = Affine(norm.finish, c, n)](int64_t at, Vec centred) {
      return passing(Vec::load(values + at, n), affine(centred), norm.finish);
    };
  });
}

[[gnu::flatten]] void norm_grad(float* out, const NormRows& shared, const float* gradient,
                                const float* slopes, const float* offsets) {
  const NormRows norm = shared;
  for_each_column(norm, [&](int64_t c, auto n, const auto& each) {
    const Vec centre = Vec::load(norm.centre + c, n);
    const Vec slope = Vec::load(slopes + c, n);
    const Vec offset = Vec::load(offsets + c, n);
    const Affine affine(norm.finish, c, n);
    each([&](int64_t at) {
      const Vec centred = Vec::load(norm.x + at, n) - centre;
      const Vec g = passing(Vec::load(gradient + at, n), affine(centred), norm.finish);
      (centred * slope + offset + g * affine.scale).store(out + at, n);
    });
  });
}

}  // namespace

void add_batch_norm(ImageKernels& table) {
  table.norm_moments = norm_moments;
  table.normalise = normalise;
  table.norm_grad_moments = norm_grad_moments;
  table.norm_grad = norm_grad;
}

}  // namespace sorus::cpu::SORUS_ISA
