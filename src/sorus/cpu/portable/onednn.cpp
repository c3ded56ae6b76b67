// What the portable build has in place of cpu/onednn.

#include "sorus/cpu/onednn.h"

#include "sorus/cpu/runtime.h"

namespace sorus::cpu {

std::optional<std::string> onednn_version() { return std::nullopt; }

bool onednn::multiply(const Product<float>&) { return false; }
bool onednn::has_bfloat16() { return false; }
bool onednn::matmul(const Call&, const Tensor&) { return false; }

}  // namespace sorus::cpu
