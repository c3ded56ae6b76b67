#pragma once

// How a reduction is shared out: see Note [Runs, teams and splits].

#include "sorus/core/tensor.h"
#include "sorus/cuda/axis_list.h"
#include "sorus/cuda/kernels/reduction.h"
#include "sorus/cuda/runtime/launch.h"

namespace sorus::cuda {

// The outputs are numbered in the order of the input's memory.
struct ReductionAxes {
  ReductionAxes(const Dims& shape, const Dims& strides, const Dims& reduced_axes);

  bool fit_a_kernel() const { return kept.fits_a_kernel() && reduced.fits_a_kernel(); }

  AxisList kept;
  AxisList reduced;
};

struct ReductionInputs {
  int64_t element_size;
  int count;
  bool are_aligned;  // for packs of `pack_width`
};

// Arithmetic only. The axes fit a kernel, and none is empty.
struct ReductionPlan {
  ReductionPlan(const ReductionAxes& axes, ReductionInputs inputs, int64_t resident_blocks);

  int width = 1;
  int outputs_per_thread = 1;
  Grid grid{};
  ReductionArguments arguments{};  // without addresses
};

// A plan for the current GPU, with its addresses and its scratch memory.
class Reduction {
 public:
  // The inputs have one dtype and one layout.
  Reduction(const ReductionAxes& axes, std::initializer_list<Tensor> inputs, const Tensor& output);

  const ReductionPlan* operator->() const { return &plan_; }

 private:
  ReductionPlan plan_;
  Tensor partials_;
};

}  // namespace sorus::cuda
