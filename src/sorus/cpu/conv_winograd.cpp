// Note [Winograd]
// A 3 x 3 convolution is cut into tiles of 4 x 4 outputs. Linear transforms take a tile's input and
// a filter to 36 "points" each (81 with stride 2), where the convolution is a plain product, and
// take the products back to pixels. That is one matrix product per point, (tiles, input channels)
// by (input channels, output channels), with 36 or 81 multiplications where there were 144. The
// weight's gradient is the adjoint, whose products sum over tiles.
//
// Each thread takes some tiles and some output channels, and transforms all that it needs itself,
// block by block: nothing passes between cores, and no transformed tensor ever exists whole. If its
// transformed filters are few, it keeps them while small blocks of tiles go by. Otherwise it holds
// many tiles, and transforms each block of filters just before its use.

#include <algorithm>
#include <limits>

#include "sorus/cpu/blocks.h"
#include "sorus/cpu/conv.h"

namespace sorus::cpu {
namespace {

using Target = ConvTarget;

constexpr int64_t kTaps = 9;
// Below this, the transforms cost what the products save.
constexpr int64_t kFewestChannels = 16;
// The last layer of a detector has few outputs, but direct products waste lanes on them too.
constexpr int64_t kFewestChannelsForThinOutput = 32;
// The floats of transformed filters, or else of tiles, that a thread holds: its share of L3.
constexpr int64_t kMostHeld = 700 << 10;

class Winograd {
 public:
  explicit Winograd(const FloatConv& conv);

  // In cycles of one core, as is `direct_cost`.
  double cost() const { return plan_.cost; }
  double direct_cost() const;
  void run() const;

 private:
  // How the work is shared and cut. "Inner" channels are the source's, and "outer" the target's.
  struct Plan {
    int64_t tile_shares, outer_shares;
    int64_t tiles, inner, outer;  // in a block
    int64_t filter_blocks;        // that a thread keeps
    bool keeps_filters;
    double cost = std::numeric_limits<double>::infinity();
  };

  // A thread's memory.
  struct Room {
    float* source;   // a block of tiles, with all inner channels
    float* target;   // a block of tiles and outer channels
    float* filters;  // one block, or all
    Tiling source_tiling, target_tiling;
  };

  Plan plan_for(int64_t tile_shares, int64_t outer_shares) const;
  void convolve(const Room& room, Span tiles, Span outer) const;
  void correlate(const Room& room, Span tiles, Span outer, float* weight) const;

  Filters filters(float* weight, Span inner, Span outer) const;
  // The block of filters that starts at these channels, within a thread's outer ones.
  Lookahead lookahead(float* weight, int64_t inner, Span outer) const;
  int64_t source_block() const { return points_ * staggered(plan_.tiles * plan_.inner); }
  int64_t target_block() const { return points_ * staggered(plan_.tiles * plan_.outer); }
  int64_t filter_block() const { return points_ * staggered(plan_.inner * plan_.outer); }

  const FloatConv& conv_;
  const ImageKernels& kernels_ = image_kernels();
  const WinogradScheme* scheme_;
  Tiling source_, target_;
  int64_t tiles_, points_;
  Plan plan_;
};

Winograd::Winograd(const FloatConv& conv) : conv_(conv) {
  const auto& [depth, height, width] = conv.sweep;
  source_ = {conv.input, height.input, width.input, conv.in_channels};
  target_ = {conv.output, height.output, width.output, conv.out_channels};
  if (conv.target != Target::Input) {
    scheme_ = &kernels_.winograd[width.stride - 1];
    source_.top = -height.pad;
    source_.left = -width.pad;
  } else if (width.stride == 1) {
    std::swap(source_, target_);
    scheme_ = &kernels_.winograd_back[0];
    source_.top = height.pad - 2;
    source_.left = width.pad - 2;
  } else {
    std::swap(source_, target_);
    scheme_ = &kernels_.winograd_back[1 + width.pad % 2];
    // Both axes use one scheme, so tiles start a row early if the other's padding differs.
    target_.top = -((height.pad + width.pad) % 2);
    source_.top = (height.pad + target_.top + 1) / 2 - 1;
    source_.left = (width.pad + 1) / 2 - 1;
  }
  source_.rows = target_.rows = ceil_div(target_.height - target_.top, scheme_->target_step);
  source_.columns = target_.columns = ceil_div(target_.width, scheme_->target_step);
  tiles_ = conv.images * target_.rows * target_.columns;
  points_ = scheme_->points * scheme_->points;

  const int64_t threads = thread_count();
  const int64_t panels = ceil_div(target_.channels, kernels_.panel);
  for (int64_t shares = 1; shares <= std::min(threads, panels); ++shares) {
    const Plan plan = plan_for(std::min(threads / shares, tiles_), shares);
    if (plan.cost < plan_.cost) plan_ = plan;
  }
}

Winograd::Plan Winograd::plan_for(int64_t tile_shares, int64_t outer_shares) const {
  const int64_t panel = kernels_.panel;
  const int64_t tiles = ceil_div(tiles_, tile_shares);
  const int64_t inner = source_.channels;
  const int64_t outer =
      std::min(ceil_div(ceil_div(target_.channels, panel), outer_shares) * panel, target_.channels);
  Plan plan{tile_shares, outer_shares};
  const bool is_weight = conv_.target == Target::Weight;
  // The weight's gradient sums over the tiles, and so wants more of them at once.
  const int64_t passing = is_weight ? 72 : 24;
  plan.keeps_filters = points_ * inner * outer <= kMostHeld && tiles > passing;
  const int64_t most_tiles =
      plan.keeps_filters ? passing : std::clamp<int64_t>(kMostHeld / (points_ * inner), 24, 128);
  plan.tiles = block_size(tiles, most_tiles, is_weight ? 1 : 6);
  if (is_weight) {
    plan.inner = block_size(inner, 64, panel);
    plan.outer = block_size(outer, plan.keeps_filters ? 64 : 48, kernels_.width);
  } else {
    plan.inner = block_size(inner, plan.keeps_filters ? 128 : 64, kernels_.width);
    plan.outer = block_size(outer, plan.keeps_filters ? 64 : panel, panel);
  }
  plan.filter_blocks =
      plan.keeps_filters ? ceil_div(inner, plan.inner) * ceil_div(outer, plan.outer) : 1;

  // Per point: two multiply-adds in a cycle, and a few cycles to transform a vector.
  const auto vectors = [&](int64_t floats) {
    return static_cast<double>(ceil_div(floats, kernels_.width));
  };
  const double filters = vectors(outer) * static_cast<double>(inner);
  const int64_t filter_passes =
      (plan.keeps_filters ? 1 : ceil_div(tiles, plan.tiles)) + (is_weight ? tile_shares - 1 : 0);
  plan.cost = static_cast<double>(points_) *
              (0.55 * filters * static_cast<double>(std::max<int64_t>(tiles, 4)) +
               4 * (vectors(inner) + vectors(outer)) * static_cast<double>(tiles) +
               3 * filters * static_cast<double>(filter_passes));
  return plan;
}

double Winograd::direct_cost() const {
  const int64_t filters = ceil_div(target_.channels, kernels_.width) * source_.channels;
  const auto pixels = static_cast<double>(conv_.images * conv_.sweep.output_pixels());
  return static_cast<double>(kTaps * filters) * (0.6 * pixels + 6) / thread_count();
}

// With a row for each channel that the products broadcast, and the others along the columns.
Filters Winograd::filters(float* weight, Span inner, Span outer) const {
  const int64_t stride = conv_.in_channels * kTaps;
  if (conv_.target == Target::Input) {
    return {weight + inner.first * stride + outer.first * kTaps, inner.size(), outer.size(), stride,
            kTaps};
  }
  float* const data = weight + outer.first * stride + inner.first * kTaps;
  return conv_.target == Target::Output ? Filters{data, inner.size(), outer.size(), kTaps, stride}
                                        : Filters{data, outer.size(), inner.size(), stride, kTaps};
}

Lookahead Winograd::lookahead(float* weight, int64_t inner, Span outer) const {
  if (outer.size() <= 0) return {};
  const Filters block = filters(weight, {inner, std::min(inner + plan_.inner, source_.channels)},
                                {outer.first, std::min(outer.first + plan_.outer, outer.last)});
  return block.row_stride == kTaps
             ? Lookahead{block.data, block.columns, block.rows * kTaps, block.column_stride}
             : Lookahead{block.data, block.rows, block.columns * kTaps, block.row_stride};
}

void Winograd::convolve(const Room& room, Span tiles, Span outer) const {
  const int64_t panel = kernels_.panel;
  const Span inner{0, source_.channels};
  const auto source = [&](int64_t c) -> PointMatrices {
    return {room.source + c / plan_.inner * source_block(), source_block() / points_, plan_.inner,
            panel};
  };
  const PointMatrices target{room.target, panel, points_ * panel, plan_.tiles * points_ * panel};
  tiles.by_blocks(plan_.tiles, [&](int64_t tile, int64_t tile_count) {
    inner.by_blocks(plan_.inner, [&](int64_t c, int64_t depth) {
      scheme_->read_source(source(c), room.source_tiling, {tile, tile_count, c, depth});
    });
    PointMatrices b{room.filters, filter_block() / points_, panel, plan_.inner * panel};
    outer.by_blocks(plan_.outer, [&](int64_t k, int64_t columns) {
      inner.by_blocks(plan_.inner, [&](int64_t c, int64_t depth) {
        Lookahead ahead;
        if (!plan_.keeps_filters || tile == tiles.first) {
          scheme_->read_filters(b, filters(conv_.weight, {c, c + depth}, {k, k + columns}));
          ahead = c + depth < inner.last ? lookahead(conv_.weight, c + depth, {k, outer.last})
                                         : lookahead(conv_.weight, 0, {k + columns, outer.last});
        }
        const PointMatrices a = source(c);
        kernels_.multiply_points({points_, tile_count, columns, depth, a.data, a.point_stride,
                                  a.row_stride, 1, b, target, c > 0, ahead});
        if (plan_.keeps_filters) b.data += filter_block();
      });
      scheme_->write_target(target, room.target_tiling, {tile, tile_count, k, columns},
                            conv_.finish);
    });
  });
}

// The weight's gradient from some tiles.
void Winograd::correlate(const Room& room, Span tiles, Span outer, float* weight) const {
  const int64_t panel = kernels_.panel;
  const Span inner{0, source_.channels};
  const auto source = [&](int64_t c) -> PointMatrices {
    return {room.source + c / plan_.inner * source_block(), source_block() / points_, panel,
            plan_.tiles * panel};
  };
  const PointMatrices a{room.target, target_block() / points_, plan_.outer, panel};
  tiles.by_blocks(plan_.tiles, [&](int64_t tile, int64_t tile_count) {
    const bool is_later = tile > tiles.first;
    inner.by_blocks(plan_.inner, [&](int64_t c, int64_t columns) {
      scheme_->read_source(source(c), room.source_tiling, {tile, tile_count, c, columns});
    });
    PointMatrices sums{room.filters, panel, points_ * panel, plan_.outer * points_ * panel};
    outer.by_blocks(plan_.outer, [&](int64_t k, int64_t rows) {
      scheme_->read_target(a, room.target_tiling, {tile, tile_count, k, rows});
      inner.by_blocks(plan_.inner, [&](int64_t c, int64_t columns) {
        const bool writes = !plan_.keeps_filters || tile + tile_count == tiles.last;
        kernels_.multiply_points({points_, rows, columns, tile_count, a.data, a.point_stride, 1,
                                  a.row_stride, source(c), sums, plan_.keeps_filters && is_later,
                                  writes ? lookahead(weight, c, {k, outer.last}) : Lookahead()});
        if (writes) {
          scheme_->write_filters(sums, filters(weight, {c, c + columns}, {k, k + rows}),
                                 !plan_.keeps_filters && is_later);
        }
        if (plan_.keeps_filters) sums.data += filter_block();
      });
    });
  });
}

void Winograd::run() const {
  const bool is_weight = conv_.target == Target::Weight;
  const int64_t source_floats = ceil_div(source_.channels, plan_.inner) * source_block();
  const int64_t filter_floats = plan_.filter_blocks * filter_block();
  const int64_t pixel = round_up(std::max(plan_.inner, plan_.outer), kLineFloats);
  const SharedSum weight(conv_.weight, conv_.in_channels * conv_.out_channels * kTaps,
                         is_weight ? plan_.tile_shares : 1);
  const Span panels{0, ceil_div(target_.channels, kernels_.panel)};

  Shares{plan_.tile_shares, plan_.outer_shares}.run([&](int64_t tile_share, int64_t outer_share) {
    const Scratch scratch(source_floats + target_block() + filter_floats + 2 * pixel);
    Room room{.source = scratch.data(), .source_tiling = source_, .target_tiling = target_};
    room.target = room.source + source_floats;
    room.filters = room.target + target_block();
    room.source_tiling.outside = room.filters + filter_floats;
    room.target_tiling.outside = room.source_tiling.outside + pixel;
    std::fill_n(room.source_tiling.outside, 2 * pixel, 0.F);

    const Span tiles = Span{0, tiles_}.share(tile_share, plan_.tile_shares);
    const auto [first, last] = panels.share(outer_share, plan_.outer_shares);
    const Span outer{first * kernels_.panel, std::min(last * kernels_.panel, target_.channels)};
    is_weight ? correlate(room, tiles, outer, weight.term(tile_share))
              : convolve(room, tiles, outer);
  });
  weight.finish();
}

}  // namespace

bool convolve_by_winograd(const FloatConv& conv) {
  const auto& [depth, height, width] = conv.sweep;
  const auto fits = [stride = width.stride](const backend::Sweep::Axis& axis) {
    return axis.size == 3 && axis.dilation == 1 && axis.stride == stride && stride <= 2;
  };
  const bool is_flat = depth.input == 1 && depth.output == 1 && depth.size == 1 && depth.pad == 0;
  const int64_t fewest =
      conv.out_channels < kFewestChannels ? kFewestChannelsForThinOutput : kFewestChannels;
  if (!is_flat || !fits(height) || !fits(width) || conv.groups != 1 || conv.in_channels < fewest) {
    return false;
  }
  const Winograd winograd(conv);
  if (winograd.cost() >= winograd.direct_cost()) return false;
  winograd.run();
  return true;
}

}  // namespace sorus::cpu
