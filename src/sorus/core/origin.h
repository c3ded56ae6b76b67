#pragma once

// Where a tensor came from, kept so that a late error can point to an early mistake.

#include <memory>
#include <string>

#include "sorus/core/dims.h"
#include "sorus/core/host.h"
#include "sorus/core/scoped.h"

namespace sorus {

// The engine's view of a Cell.
class Layer {
 public:
  explicit Layer(std::string kind) : kind_(std::move(kind)), created_at_(host().locate()) {}

  // Makes this layer the child `name` of `parent`, unless that would close a cycle.
  void attach(std::shared_ptr<const Layer> parent, std::string name);

  const std::string& kind() const { return kind_; }
  Site created_at() const { return created_at_; }
  // "encoder.0.dense", or empty for a top layer.
  std::string path() const;

 private:
  std::string kind_;
  Site created_at_;
  std::string name_;
  std::shared_ptr<const Layer> parent_;
};

// "'encoder.0.dense' (Dense)", or "Dense" for a top layer.
std::string to_text(const Layer& layer);
// "train.py:12".
std::string to_text(Site site);

struct Place {
  Site site;
  std::shared_ptr<const Layer> layer;
  // In a backward pass, the forward operation being differentiated; `site` and `layer` are its own.
  const char* backward_of = nullptr;
};

// The layer being run on this thread. Set it with `Scoped`.
std::shared_ptr<const Layer>& running_layer();
// If set, what `here` answers on this thread: a backward pass pins each forward place in turn.
const Place*& pinned_place();
Place here();

// One operation, as its results remember it.
struct Origin {
  const char* operation = nullptr;
  Place place;
  // For a view: the shape it was taken from, and the last operation before it that was not a view.
  Dims source_shape;
  std::shared_ptr<const Origin> before_views;
};

// "matmul in layer 'head' (Dense) at train.py:12".
std::string to_text(const Origin& origin);

// The operation that made a tensor, and the ones that last decided its shape and its dtype.
struct Provenance {
  std::shared_ptr<const Origin> made;
  std::shared_ptr<const Origin> shaped;
  std::shared_ptr<const Origin> typed;
};

}  // namespace sorus
