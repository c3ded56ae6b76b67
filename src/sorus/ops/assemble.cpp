#include "sorus/ops/assemble.h"

#include "sorus/ops/rules.h"

namespace sorus::prim {
namespace {

void assemble_rule(Call& call) {
  like_input(call);
  call.outputs[0].shape[call.get<Assembly>().axis()] = call.get<Assembly>().size;
}

Tensor part_of_gradient(const Backward& backward, size_t input) {
  return apply_one(slice, backward.gradients, backward.get<Assembly>().places[input]);
}

}  // namespace

constinit const Primitive assemble{
    .name = "assemble",
    .shape_rule = assemble_rule,
    .derivative = per_input<part_of_gradient>,
    .labels =
        [](const Call& call) {
          const int64_t axis = call.get<Assembly>().axis();
          return shared_labels(call, labels_except(call.inputs[0].rank(), {axis}));
        },
};

}  // namespace sorus::prim
