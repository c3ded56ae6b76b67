// The arithmetic of launching a reduction on a GPU, for tensors too large to test with.

#include "sorus/cuda/reduction_plan.h"

#include <gtest/gtest.h>

#include <vector>

#include "sorus/cuda/runtime/stream.h"

namespace sorus::cuda {
namespace {

constexpr int64_t kMany = int64_t{1} << 33;

struct Case {
  Dims shape;
  Dims axes;
};

std::vector<Case> cases_with(int64_t elements) {
  std::vector<Case> cases{{{elements + 3}, {0}}};
  for (int64_t n : {2, 3, 4, 10, 33, 64, 127, 1000, 1001, 70000}) {
    for (int64_t axis : {0, 1}) {
      cases.push_back({{n, elements / n}, {axis}});
      cases.push_back({{elements / n, n}, {axis}});
    }
    cases.push_back({{elements / n / 49, n, 7, 7}, {0, 2, 3}});
    cases.push_back({{elements / n / 64, 64, n}, {1}});
  }
  return cases;
}

ReductionPlan plan_for(const Case& given, int64_t multiprocessors) {
  const ReductionAxes axes(given.shape, contiguous_strides(given.shape), given.axes);
  return {axes, {.element_size = 4, .count = 1, .are_aligned = true}, 8 * multiprocessors};
}

TEST(ReductionPlan, HugeTensorsFitTheGridAndAreCoveredOnce) {
  for (const Case& given : cases_with(kMany)) {
    for (int64_t multiprocessors : {2, 132}) {
      SCOPED_TRACE(to_text(given.shape) + " over " + to_text(given.axes));
      const auto [width, outputs_per_thread, grid, arguments] = plan_for(given, multiprocessors);
      EXPECT_LE(grid.blocks, grid.rows > 1 ? Stream::kCounters : Grid::kMostBlocks);
      EXPECT_LE(grid.rows, Grid::kMostRows);
      EXPECT_LE(1 << (arguments.team_bits + arguments.spacing_bits), kThreads);
      EXPECT_EQ(grid.blocks, ceil_div(arguments.outputs,
                                      (kThreads >> arguments.team_bits) * outputs_per_thread));

      const int64_t starts = arguments.run_starts.sizes[arguments.stepped_axis].divisor;
      const int64_t packs =
          arguments.runs / starts * (starts * arguments.steps + arguments.longer_runs);
      const int64_t terms = packs * (outputs_per_thread > 1 ? 1 : width) + arguments.leftovers;
      EXPECT_EQ(terms * arguments.outputs, element_count(given.shape));
      // What one thread adds up in a row, which bounds the rounding error.
      EXPECT_LE(arguments.runs / grid.rows >> arguments.team_bits, 512);
    }
  }
}

TEST(ReductionPlan, LargeTensorsOfAnyShapeFillALargeCard) {
  for (const Case& given : cases_with(1 << 24)) {
    const Grid grid = plan_for(given, 132).grid;
    EXPECT_GE(grid.blocks * grid.rows, 2 * 132)
        << to_text(given.shape) << " over " << to_text(given.axes);
  }
}

TEST(ReductionPlan, SmallTensorsNeedNoScratchMemory) {
  for (const Case& given : {Case{{64, 10}, {0, 1}}, Case{{256, 512}, {0}}, Case{{64, 1000}, {1}}}) {
    EXPECT_EQ(plan_for(given, 132).grid.rows, 1) << to_text(given.shape);
  }
}

}  // namespace
}  // namespace sorus::cuda
