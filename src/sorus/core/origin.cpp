#include "sorus/core/origin.h"

#include <utility>

#include "sorus/core/text.h"

namespace sorus {

void Layer::attach(std::shared_ptr<const Layer> parent, std::string name) {
  for (const Layer* above = parent.get(); above != nullptr; above = above->parent_.get()) {
    if (above == this) return;
  }
  parent_ = std::move(parent);
  name_ = std::move(name);
}

std::string Layer::path() const {
  const std::string above = parent_ ? parent_->path() : "";
  return above.empty() ? name_ : cat(above, ".", name_);
}

std::string to_text(const Layer& layer) {
  const std::string path = layer.path();
  return path.empty() ? layer.kind() : cat("'", path, "' (", layer.kind(), ")");
}

std::string to_text(Site site) {
  const SourceLine line = host().describe(site);
  return cat(line.file, ":", line.number);
}

std::shared_ptr<const Layer>& running_layer() {
  thread_local std::shared_ptr<const Layer> layer;
  return layer;
}

const Place*& pinned_place() {
  thread_local const Place* place = nullptr;
  return place;
}

Place here() {
  if (const Place* pinned = pinned_place()) return *pinned;
  return {host().locate(), running_layer()};
}

std::string to_text(const Origin& origin) {
  const Place& place = origin.place;
  std::string text = place.backward_of ? cat("the gradient of ", place.backward_of)
                                       : std::string(origin.operation);
  if (place.layer) text += cat(" in layer ", *place.layer);
  if (place.site) text += cat(" at ", place.site);
  return text;
}

}  // namespace sorus
