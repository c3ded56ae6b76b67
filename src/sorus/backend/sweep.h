#pragma once

#include <cstdint>

#include "sorus/core/inline.h"

namespace sorus::backend {

// A window sliding over one image. There are always three axes; unused leading ones have size 1.
// A pixel's number is its row-major position. GPU kernels share this file.
struct Sweep {
  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad = 0;

    SORUS_INLINE int64_t source(int64_t place, int64_t tap) const {
      return place * stride - pad + tap * dilation;
    }
    SORUS_INLINE bool holds(int64_t position) const { return position >= 0 && position < input; }
  };

  Axis depth;
  Axis height;
  Axis width;

  SORUS_INLINE int64_t input_pixels() const { return depth.input * height.input * width.input; }
  SORUS_INLINE int64_t output_pixels() const { return output_rows() * width.output; }
  SORUS_INLINE int64_t output_rows() const { return depth.output * height.output; }
  SORUS_INLINE int64_t taps() const { return depth.size * height.size * width.size; }

  // Calls visit(tap, input pixel), in order, for the taps of one window that are not in padding.
  template <class Visit>
  SORUS_INLINE void for_each_tap(int64_t d, int64_t h, int64_t w, const Visit& visit) const {
    for (int64_t i = 0; i < depth.size; ++i) {
      const int64_t z = depth.source(d, i);
      if (!depth.holds(z)) continue;
      for (int64_t j = 0; j < height.size; ++j) {
        const int64_t y = height.source(h, j);
        if (!height.holds(y)) continue;
        for (int64_t k = 0; k < width.size; ++k) {
          const int64_t x = width.source(w, k);
          if (!width.holds(x)) continue;
          visit((i * height.size + j) * width.size + k, (z * height.input + y) * width.input + x);
        }
      }
    }
  }

  // For the output rows from `first` to `last`, counted through a batch of images, calls
  // visit(output pixel, first input pixel of its image, d, h, w), with pixels counted likewise.
  template <class Visit>
  SORUS_INLINE void for_each_window(int64_t first, int64_t last, const Visit& visit) const {
    for (int64_t row = first; row < last; ++row) {
      const int64_t image_start = row / output_rows() * input_pixels();
      const int64_t d = row / height.output % depth.output;
      const int64_t h = row % height.output;
      for (int64_t w = 0; w < width.output; ++w)
        visit(row * width.output + w, image_start, d, h, w);
    }
  }
};

}  // namespace sorus::backend
