// The gates of recurrent layers.

#include "sorus/backend/cell_step.h"
#include "sorus/cpu/simd/kernels.h"
#include "sorus/cpu/simd/vec_math.h"

namespace sorus::cpu::SORUS_ISA {
namespace {

template <class Count>
struct Lanes {
  using Value = Vec;

  Count count;

  SORUS_INLINE Vec load(const float* from) const { return Vec::load(from, count); }
  SORUS_INLINE void store(float* to, Vec value) const { value.store(to, count); }
};

template <class Step>
[[gnu::flatten]] void compute_step(math::CellKind kind, const Step& shared, const Patch& patch) {
  const Step step = shared;  // which no store can alias
  math::visit_cell(kind, [&]<class Cell>(Cell) {
    for (int64_t row = patch.first_row; row < patch.last_row; ++row) {
      for_each_vector(patch.first_column, patch.last_column, [&](int64_t unit, auto count) {
        step.template compute<Cell>(row, unit, Lanes<decltype(count)>{count});
      });
    }
  });
}

}  // namespace

void add_recurrent(SimdKernels& table) {
  table.step_forward = compute_step;
  table.step_backward = compute_step;
}

}  // namespace sorus::cpu::SORUS_ISA
