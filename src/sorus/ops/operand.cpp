#include "sorus/ops/operand.h"

#include <algorithm>

#include "sorus/ops/copy.h"

namespace sorus::ops {

Tensor Operand::as(DType dtype) const {
  return tensor() ? cast(*tensor(), dtype) : Tensor::scalar(*number(), dtype);
}

DType natural_dtype(Kind kind) {
  return kind == Kind::Complex ? DType::Complex128 : promote(DType::Bool, kind);
}

DType common_dtype(const Operand& a, const Operand& b) {
  if (a.tensor() && b.tensor()) return promote(a.tensor()->dtype(), b.tensor()->dtype());
  if (a.tensor()) return promote(a.tensor()->dtype(), b.number()->kind());
  if (b.tensor()) return promote(b.tensor()->dtype(), a.number()->kind());
  return natural_dtype(std::max(a.number()->kind(), b.number()->kind()));
}

}  // namespace sorus::ops
