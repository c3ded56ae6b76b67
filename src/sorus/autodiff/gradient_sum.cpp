#include "sorus/autodiff/gradient_sum.h"

#include <iterator>
#include <utility>

#include "sorus/core/apply.h"
#include "sorus/ops/assemble.h"
#include "sorus/ops/binary.h"

namespace sorus {

bool GradientSum::Waiting::has_room_for(const prim::Slice& place) const {
  if (by_start.begin()->second.place.axis != place.axis) return false;
  const auto after = by_start.lower_bound(place.start + place.count);
  if (after == by_start.begin()) return true;
  const prim::Slice& before = std::prev(after)->second.place;
  return before.start + before.count <= place.start;
}

Tensor GradientSum::Waiting::assembled() const {
  prim::Assembly assembly{{}, size, order};
  Tensors terms;
  for (const auto& [start, part] : by_start) {
    assembly.places.push_back(part.place);
    terms.push_back(part.term);
  }
  if (terms.size() == 1) return ops::unslice(terms[0], assembly.places[0], size);
  return apply_one(prim::assemble, terms, assembly);
}

void GradientSum::add(Tensor term) {
  total_ = total_.defined() ? ops::add(total_, term) : std::move(term);
}

void GradientSum::add_slice(Tensor term, const prim::Slice& place, int64_t size,
                            const Dims& order) {
  if (place.step != 1 || place.count == 0) {
    add(ops::unslice(term, place, size));
    return;
  }
  if (waiting_ && !waiting_->has_room_for(place)) total();
  if (!waiting_) waiting_ = std::make_unique<Waiting>(Waiting{size, order, {}});
  waiting_->by_start.emplace(place.start, Part{place, std::move(term)});
}

Tensor& GradientSum::total() {
  if (const std::unique_ptr<Waiting> parts = std::move(waiting_)) add(parts->assembled());
  return total_;
}

}  // namespace sorus
