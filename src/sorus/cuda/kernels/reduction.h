#pragma once

// Note [Runs, teams and splits]
// One kernel does every reduction, whatever the axes and strides.
//
// The terms of an output are cut into *runs*: a few loads at a constant stride, which a thread
// issues together. That keeps the memory busy, and finds an address once per run. A *team* of
// threads in one block shares an output's runs. Its members are `spacing` threads apart, with the
// teams of neighbouring outputs in between, so that a warp reads neighbouring addresses whether the
// innermost axis is reduced (a spacing of 1) or kept. If that gives too few blocks, the runs are
// *split* over the grid's rows as well, and the block that finishes last combines their results.
//
// Terms are combined within a run, over a bounded number of runs, and then by a tree. The order
// depends on the layout and the card, never on timing.

#include "sorus/cuda/kernels/strided_axes.h"

namespace sorus::cuda {

// The most that a reducer may keep for one output.
inline constexpr int kMostStateBytes = 24;

// How many steps fill the 16 registers that a thread keeps for loads in flight.
constexpr int steps_per_run(int bytes_per_load, int loads_per_step) {
  const int registers = (bytes_per_load + 3) / 4 * loads_per_step;
  return registers < 16 ? 16 / registers : 1;
}

struct ReductionArguments {
  const void* inputs[2];  // laid out alike
  void* output;           // dense, in the order of `kept`
  int64_t outputs;
  StridedAxes kept;

  int64_t runs;  // of each output
  StridedAxes run_starts;
  int stepped_axis;     // of `run_starts`: the one that a run goes along
  int64_t step_length;  // in elements of that axis
  int64_t step_bytes;
  int steps;            // of each run,
  int64_t longer_runs;  // but one more if it starts before this coordinate
  // The terms after the last whole pack, if there is a single reduced axis.
  int64_t leftover_start;
  int leftovers;

  int team_bits;  // both are powers of two
  int spacing_bits;
  void* partials;  // these two only with splits
  uint32_t* counters;
};

}  // namespace sorus::cuda
