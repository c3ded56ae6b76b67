#pragma once

// A window's sweep, row by row, for the kernels in which channels do not mix.

#include <vector>

#include "sorus/backend/sweep.h"
#include "sorus/cpu/blocks.h"

namespace sorus::cpu {

class RowSweep {
 public:
  // Backward, the target is the window's input, and each pixel gathers from the windows over it.
  RowSweep(const backend::Sweep& sweep, int64_t channels, bool is_backward);
  RowSweep(const RowSweep&) = delete;
  RowSweep& operator=(const RowSweep&) = delete;

  // Of one target image.
  int64_t rows() const { return target(sweep_.depth) * target(sweep_.height); }
  // In multiply-adds.
  int64_t row_work() const { return sweep_.output_pixels() * sweep_.taps() / rows() * channels_; }

  // Calls visit(row, its offset in the targets), for rows counted through a batch.
  template <class Visit>
  void for_each(Span rows, float* targets, float* sources, const Visit& visit) const {
    std::vector<Taps::Tap> taps(sweep_.depth.size * sweep_.height.size);
    for (int64_t number = rows.first; number < rows.last; ++number) {
      const SweptRow row = row_at(number, targets, sources, taps.data());
      visit(row, row.target - targets);
    }
  }

 private:
  using Axis = backend::Sweep::Axis;

  int64_t target(const Axis& axis) const { return is_backward_ ? axis.input : axis.output; }
  int64_t source(const Axis& axis) const { return is_backward_ ? axis.output : axis.input; }
  // Where a tap of the target's place reads, or a negative number if nowhere.
  int64_t position(const Axis& axis, int64_t place, int64_t tap) const;
  SweptRow row_at(int64_t number, float* targets, float* sources, Taps::Tap* taps) const;

  backend::Sweep sweep_;
  int64_t channels_;
  bool is_backward_;
  std::vector<Taps::Tap> taps_;  // of the stretches
  std::vector<Stretch> stretches_;
};

}  // namespace sorus::cpu
