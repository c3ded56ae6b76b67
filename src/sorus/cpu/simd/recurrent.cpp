// The gates of recurrent layers.

#include "sorus/backend/cell_step.h"
#include "sorus/cpu/simd/kernels.h"
#include "sorus/cpu/simd/vec_math.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

// `clamped` in two instructions, which compilers do not find by themselves.
SORUS_INLINE Vec within(Vec x, float limit) {
#if defined(__AVX512F__)
  const __m512 above = _mm512_maskz_max_ps(0xffff, Vec(-limit).lanes, x.lanes);
  return Floats(_mm512_maskz_min_ps(0xffff, Vec(limit).lanes, above));
#elif defined(__AVX2__)
  return Floats(_mm256_min_ps(Vec(limit).lanes, _mm256_max_ps(Vec(-limit).lanes, x.lanes)));
#else
  return clamped(x, -limit, limit);
#endif
}

// e^x as (1 + fraction) · power, with x held within ±80. Gates are saturated long before that, so
// they can do without the half of `Exponential` that serves the ends of the range.
struct BoundedExponential {
  Vec fraction;
  Vec power;

  SORUS_INLINE explicit BoundedExponential(Vec x) {
    x = within(x, 80);
    const Vec rounder = 0x1.8p23F + 127;  // leaves the biased exponent in the low bits
    const Vec shifted = x * std::numbers::log2e_v<float> + rounder;
    const Vec r = x - (shifted - rounder) * std::numbers::ln2_v<float>;
    fraction =
        r +
        r * r * polynomial(r, 0.5F, 0.166665569F, 0.0416664034F, 0.00836523063F, 0.00139378139F);
    power = Vec::from_bits(shifted.bits() << 23);
  }
};

// Several vectors in step. A cell is one long chain of operations, and a processor does not look
// far enough ahead to overlap two of them by itself.
template <int kCount>
struct Bundle {
  Vec parts[kCount];

  Bundle() = default;
  SORUS_INLINE Bundle(float value) : Bundle(of([=](int) { return Vec(value); })) {}

  template <class Part>
  SORUS_INLINE static Bundle of(const Part& part) {
    Bundle result;
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) result.parts[i] = part(i);
    return result;
  }
  SORUS_INLINE Vec operator[](int i) const { return parts[i]; }

  SORUS_INLINE friend Bundle operator+(Bundle a, Bundle b) {
    return of([&](int i) { return a[i] + b[i]; });
  }
  SORUS_INLINE friend Bundle operator-(Bundle a, Bundle b) {
    return of([&](int i) { return a[i] - b[i]; });
  }
  SORUS_INLINE friend Bundle operator*(Bundle a, Bundle b) {
    return of([&](int i) { return a[i] * b[i]; });
  }
};

// kCount vectors of `count` units each.
template <int kCount>
struct Units {
  using Value = Bundle<kCount>;

  int64_t count;

  SORUS_INLINE Value load(const float* from) const {
    return Value::of([&](int i) { return Vec::load(from + i * kWidth, count); });
  }
  SORUS_INLINE void store(float* to, Value value) const {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) value[i].store(to + i * kWidth, count);
  }

  SORUS_INLINE static Value sigmoid(Value x) {
    return Value::of([&](int i) {
      const BoundedExponential e(-x[i]);
      return 1.F / (e.fraction * e.power + (e.power + 1.F));
    });
  }
  SORUS_INLINE static Value tanh(Value x) {
    return Value::of([&](int i) {
      const BoundedExponential e(x[i] + x[i]);
      const Vec less_one = e.fraction * e.power + (e.power - 1.F);
      return less_one / (less_one + 2.F);
    });
  }
  SORUS_INLINE static Value relu(Value x) {
    return Value::of([&](int i) { return select(x[i] < 0.F, 0.F, x[i]); });
  }
  SORUS_INLINE static Value keep_where_positive(Value x, Value gate) {
    return Value::of([&](int i) { return select(gate[i] > 0.F, x[i], 0.F); });
  }
  // Over many steps a gradient would decay to a subnormal and stay there, which is very slow on
  // Intel processors.
  SORUS_INLINE static Value unless_vanished(Value x) {
    return Value::of([&](int i) { return select(magnitude(x[i]) < 0x1p-126F, 0.F, x[i]); });
  }
};

template <class Step>
[[gnu::flatten]] void compute_step(math::CellKind kind, const Step& shared, Patch patch) {
  constexpr int kTogether = 4;
  const Step step = shared;  // which no store can alias
  math::visit_cell(kind, [&]<class Cell>(Cell) {
    for (int64_t row = patch.first_row; row < patch.last_row; ++row) {
      int64_t unit = patch.first_column;
      for (; unit + kTogether * kWidth <= patch.last_column; unit += kTogether * kWidth) {
        step.template compute<Cell>(row, unit, Units<kTogether>{kWidth});
      }
      for (; unit < patch.last_column; unit += kWidth) {
        step.template compute<Cell>(row, unit, Units<1>{patch.last_column - unit});
      }
    }
  });
}

}  // namespace

void add_recurrent(SimdKernels& table) {
  table.step_forward = compute_step;
  table.step_backward = compute_step;
}

}  // namespace sorus::cpu::SORUS_ISA
