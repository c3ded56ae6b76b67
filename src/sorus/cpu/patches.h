#pragma once

// A patch is a run of a convolution's output pixels, with the part of the input that their windows
// cover. That part is used in place, or else through a "stage": a copy with the padding filled in.
// Either way, a tap of a window lies at the window's offset plus the tap's, and both are in tables
// that serve every patch.

#include <array>
#include <vector>

#include "sorus/cpu/blocks.h"
#include "sorus/cpu/conv.h"

namespace sorus::cpu {

class Patches {
 public:
  // Images, depth, height and width. A patch has one place on the outer axes, some on the "cut"
  // axis, and all on the inner ones.
  static constexpr int kAxes = 4;

  struct Patch {
    std::array<int64_t, kAxes> origin, counts;  // in the output
    int64_t first_pixel, pixels;
  };

  // A stage holds `staged_channels` of each pixel; with 0, the input is used in place.
  Patches(const FloatConv& conv, int64_t most_pixels, int64_t staged_channels);

  static bool has_padding(const backend::Sweep& sweep);

  // The slices are the places on the cut axis, counted through the outer ones.
  int64_t slices() const { return slices_; }
  int64_t most_pixels() const { return static_cast<int64_t>(windows.size()); }
  int64_t pixel_stride() const { return pixel_stride_; }
  bool is_staged() const { return stage_floats_ > 0; }
  int64_t stage_floats() const { return stage_floats_; }
  bool is_one_patch(Span slices) const;

  template <class Visit>
  void for_each(Span slices, const Visit& visit) const {
    for (int64_t slice = slices.first; slice < slices.last;) {
      const Patch patch = first_of({slice, slices.last});
      visit(patch);
      slice += patch.counts[cut_];
    }
  }

  // Where offsets count from in the input, if it is used in place.
  float* in_place(const Patch& patch, int64_t channel) const;
  // The same, or else the stage, filled.
  const float* read(const Patch& patch, Span channels, float* stage) const;
  void add_to_input(const Patch& patch, Span channels, float* stage) const;

  std::vector<int64_t> windows;  // by pixel of a patch
  std::vector<int64_t> taps;

 private:
  // Along an axis, a stage holds all that the windows span. If that is mostly gaps, it is
  // "unrolled" instead, and holds one piece for each tap.
  struct Axis : backend::Sweep::Axis {
    int64_t count = 1;  // of places in the largest patch
    bool is_unrolled = false;
    int64_t input_stride = 0, stage_stride = 0;

    int64_t pieces() const { return is_unrolled ? size : 1; }
    int64_t step() const { return is_unrolled ? stride : 1; }
    int64_t length(int64_t places) const {
      return is_unrolled ? places : (places - 1) * stride + (size - 1) * dilation + 1;
    }
  };

  Patch first_of(Span slices) const;
  // Calls visit(rows of the stage, rows of the input, count), with null input for padding.
  template <int kAxis, class Visit>
  void for_each_run(const Patch& patch, float* stage, float* input, const Visit& visit) const;

  float* input_;
  std::array<Axis, kAxes> axes_;
  int cut_ = 0;
  int64_t slices_ = 1;
  int64_t pixel_stride_;
  int64_t stage_floats_ = 0;
};

}  // namespace sorus::cpu
