#pragma once

#include <memory>
#include <vector>

#include "sorus/core/origin.h"
#include "sorus/data/stage.h"

namespace sorus::data {

class Transform;
using TransformPtr = std::shared_ptr<const Transform>;
using Transforms = std::vector<TransformPtr>;

// Note [Random transforms]
// Row `i` of a transform's block takes its random numbers from `epoch.draws(i)`. That stream
// depends only on the seed, the epoch, the stage and the row's position, so neither blocks nor
// workers change a result. The transforms of a chain read it in turn: a fused one that draws what
// its parts would, in their order, gives their result.

// What `map` does to each row. It runs beside training, on any thread, so it uses plain loops and
// neither operators nor the thread pool.
class Transform {
 public:
  virtual ~Transform() = default;

  // The same rows, transformed; in several blocks if they are no longer alike.
  virtual Blocks operator()(const Block& block, const Epoch& epoch) const = 0;
  // One transform that does this and then `next` in a single pass, or null.
  virtual TransformPtr fused_with(const Transform& /*next*/) const { return nullptr; }

  // Where the user asked for it: the line that its errors blame.
  const Place& place() const { return place_; }

 private:
  Place place_ = here();
};

// Adds `next` to a chain, fusing it with the last transform where that is possible.
void append(Transforms& chain, const TransformPtr& next);
// If `epoch` has no streams for the rows, they follow from its seed.
Blocks run(const Transforms& chain, Block block, const Epoch& epoch);

// x * scale + shift, as float32.
TransformPtr rescale(double scale, double shift);
// (x - mean) / deviation for each channel, as float32. A single value serves all channels.
TransformPtr normalize(const std::vector<double>& mean, const std::vector<double>& deviation,
                       bool is_hwc = true);
// (..., height, width, channels) to (..., channels, height, width). Leaves a 2-D image as it is.
TransformPtr hwc_to_chw();
// x / 255 as float32, with the channels first. A 2-D image gets one channel.
TransformPtr to_tensor();
TransformPtr type_cast(DType dtype);
// Drops the axes of size 1 and adds one of classes. It keeps the dtype, or smooths in float64.
TransformPtr one_hot(int64_t classes, double smoothing = 0);

// A contiguous tensor with this dtype: itself if it has it.
Tensor converted(const Tensor& values, DType dtype);

// A transform of a single column, whose rows stay alike.
class ColumnTransform : public Transform {
 public:
  Blocks operator()(const Block& block, const Epoch& epoch) const final;

 protected:
  virtual const char* name() const = 0;
  virtual Tensor transform(const Tensor& rows) const = 0;
  // Throws unless each row has a height and a width.
  void require_images(const Tensor& rows) const;
};

}  // namespace sorus::data
