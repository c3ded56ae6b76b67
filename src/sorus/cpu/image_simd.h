#pragma once

// The float32 inner loops of convolution, pooling and batch normalisation, over channels-last
// images. Like those of simd.h, they are serial and compiled once per instruction set.

#include <cstdint>

#include "sorus/core/inline.h"

namespace sorus::cpu {

inline constexpr int64_t kLineFloats = 16;

// What a kernel does to each value as it stores it: clamp(value · scale + shift + addend). Any of
// the three may be null, but a scale comes with a shift. NaN passes.
struct Finish {
  const float* scale = nullptr;   // by channel
  const float* shift = nullptr;   // by channel
  const float* addend = nullptr;  // laid out as the result is
  float lowest = -__builtin_inff();
  float highest = __builtin_inff();

  // For the part of the result that starts at this channel of the pixel at `offset`.
  SORUS_INLINE Finish from(int64_t offset, int64_t channel) const {
    return {scale ? scale + channel : nullptr, shift ? shift + channel : nullptr,
            addend ? addend + offset + channel : nullptr, lowest, highest};
  }
};

// Tiles laid over a batch of images, and numbered row by row. They may stick out of the images.
struct Tiling {
  float* images;
  int64_t height, width, channels;  // of an image
  int64_t rows, columns;            // of tiles in an image
  int64_t top, left;                // where the first tile starts
  float* outside;                   // stands for each pixel outside the images
};

// Some channels of some tiles.
struct TileRange {
  int64_t first_tile, tiles;
  int64_t first_channel, channels;
};

// One matrix for each of Winograd's points. A panel is `ImageKernels::panel` adjacent columns.
struct PointMatrices {
  float* data;
  int64_t point_stride, row_stride, panel_stride;
};

// 3 x 3 filters, as a matrix whose elements are nine adjacent floats.
struct Filters {
  float* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride;
};

// Runs of memory that are wanted next, and are fetched meanwhile.
struct Lookahead {
  const float* data = nullptr;
  int64_t runs = 0, run_floats = 0, stride = 0;
};

// For each point, c (rows, columns) = a (rows, depth) · b (depth, columns), or c += a · b.
struct PointProducts {
  int64_t points, rows, columns, depth;
  const float* a;
  int64_t a_point_stride, a_row_stride, a_depth_stride;
  PointMatrices b;  // its row stride is one panel
  PointMatrices c;
  bool accumulates;
  Lookahead ahead;
};

// One of Winograd's algorithms: see Note [Winograd]. Sizes are along one axis.
struct WinogradScheme {
  int64_t source_step, target_step, points;

  void (*read_source)(const PointMatrices& to, const Tiling&, const TileRange&);
  void (*read_filters)(const PointMatrices& to, const Filters&);
  void (*write_target)(const PointMatrices& from, const Tiling&, const TileRange&, const Finish&);
  // The adjoints of the last two, in the schemes for a forward convolution.
  void (*write_filters)(const PointMatrices& from, const Filters&, bool accumulates);
  void (*read_target)(const PointMatrices& to, const Tiling&, const TileRange&);
};

// c[c_rows[i] + j] = Σ a[a_rows[i] + a_depths[d]] · b(d, j), for at most one panel of columns.
struct GatheredProduct {
  int64_t rows, columns, depth;
  const float* a;
  const int64_t* a_rows;
  const int64_t* a_depths;
  const float* b;  // dense, with each row filled up to whole vectors
  float* c;
  const int64_t* c_rows;
  bool accumulates = false;
  const Finish* finish = nullptr;
  Lookahead ahead;  // one run
};

struct Rows {
  float* data;
  int64_t stride;
};

// Taps of a window along some axes. Each has its part of the source pixel's number, and of the
// offsets in the source and in weights that lie as (taps, channels).
struct Taps {
  struct Tap {
    int64_t pixel, source, weight;
  };

  const Tap* first;
  const Tap* last;

  SORUS_INLINE const Tap* begin() const { return first; }
  SORUS_INLINE const Tap* end() const { return last; }
};

// Pixels of a row that have the same taps outside the padding. The taps are the first pixel's.
struct Stretch {
  int64_t first, count;
  Taps taps;
};

// One row of a target image, of which each channel comes from the same channel of a source image.
struct SweptRow {
  float* target;  // the row
  float* source;  // the image
  int64_t channels;
  int64_t target_step, source_step;  // in pixels, within a stretch
  Taps taps;                         // along the axes besides the row's
  const Stretch* stretches;
  int64_t stretch_count;
};

// Batch normalisation, as (x - centre) · scale + shift by channel.
struct NormRows {
  int64_t rows, channels;
  const float* x;
  const float* centre;
  Finish finish;
};

// A gradient, with `more` added, passes where `clamped` is positive, and is stored in `passed`.
// Without `clamped`, it passes where the norm's result lies in (lowest, highest].
struct NormGate {
  const float* more = nullptr;
  const float* clamped = nullptr;
  float* passed = nullptr;
};

struct ImageKernels {
  int64_t width;  // floats in a vector
  int64_t panel;  // columns of a product that are summed in registers at once

  // By stride, less one.
  WinogradScheme winograd[2];
  // For the input's gradient: with stride 1, and with stride 2 and even or odd padding.
  WinogradScheme winograd_back[3];
  void (*multiply_points)(const PointProducts&);

  void (*multiply_gathered)(const GatheredProduct&);
  // Cuts a matrix into the `b` of such products, `to.stride` apart.
  void (*pack_panels)(Rows to, Rows from, int64_t rows, int64_t columns);
  void (*copy_rows)(Rows to, Rows from, int64_t rows, int64_t columns);
  void (*add_rows)(Rows to, Rows from, int64_t rows, int64_t columns);

  // The weights are (taps, channels), and the second adds to their gradient.
  void (*depthwise)(const SweptRow&, const float* weights, const Finish&);
  void (*depthwise_weight_grad)(const SweptRow&, float* sums);
  void (*max_pool)(const SweptRow&, int32_t* positions);

  // By channel, with x' = x - centre: sums = Σ x' and products = Σ x' · x'.
  void (*norm_moments)(float* sums, float* products, const NormRows&);
  void (*normalise)(float* out, const NormRows&);
  // With g the gradient that passes: sums = Σ g and products = Σ g · x'.
  void (*norm_grad_moments)(float* sums, float* products, const NormRows&, const float* gradient,
                            const NormGate&);
  // out = g · scale + x' · slope + offset, where g is what passes of `gradient`.
  void (*norm_grad)(float* out, const NormRows&, const float* gradient, const float* slope,
                    const float* offset);
};

const ImageKernels& image_kernels();

}  // namespace sorus::cpu
