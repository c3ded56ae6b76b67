#pragma once

// Losses over class labels.

#include <optional>

#include "sorus/core/error.h"
#include "sorus/core/primitive.h"

namespace sorus::prim {

struct LabelRange {
  int64_t classes;
  std::optional<int64_t> ignored;
  std::shared_ptr<const Origin> scores_origin;  // what decided the number of classes
  bool operator==(const LabelRange& other) const {
    return classes == other.classes && ignored == other.ignored;
  }
};

// The one place where labels are checked: the primitives below trust its result. A GPU
// raises later, so until then a bad label counts as ignored.
extern const Primitive checked_labels;      // (int64 labels; LabelRange) -> with -1 for the ignored
extern const Primitive cross_entropy;       // (logits (n, c), labels (n)) -> loss (n)
extern const Primitive cross_entropy_grad;  // (loss gradient, logits, labels)

// For a kernel of `checked_labels` that finds `value` at row-major number `position`.
Error label_out_of_range(const Dims& shape, const LabelRange& allowed, int64_t value,
                         int64_t position);

}  // namespace sorus::prim

namespace sorus::ops {

enum class Reduction : uint8_t { None, Mean, Sum };

struct ClassLoss {
  Tensor weight;  // per class; may be undefined
  std::optional<int64_t> ignore_index;
  double label_smoothing = 0;
  Reduction reduction = Reduction::Mean;
};

// Scores are (classes), (batch, classes) or (batch, classes, ...), and integer labels have that
// shape without the classes. `cross_entropy` also takes probabilities shaped like the logits.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const ClassLoss& options = {});
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& labels,
                const ClassLoss& options = {});

}  // namespace sorus::ops
