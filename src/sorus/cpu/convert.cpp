#include "sorus/core/element.h"
#include "sorus/cpu/loop.h"

namespace sorus::cpu {
namespace {

template <class To, class From>
void convert_elements(void* to, int64_t to_stride, const void* from, int64_t from_stride,
                      int64_t count) {
  auto* out = static_cast<To*>(to);
  const auto* in = static_cast<const From*>(from);
  // Only the conversions that are common in training get loops of their own.
  if constexpr (std::is_same_v<To, From> || std::is_same_v<To, float> ||
                std::is_same_v<From, float>) {
    if (to_stride == 1 && from_stride == 1) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = convert<To>(in[i]);
      return;
    }
    if (to_stride == 1 && from_stride == 0) {
      const To value = convert<To>(*in);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = value;
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i) out[i * to_stride] = convert<To>(in[i * from_stride]);
}

}  // namespace

ConvertLoop convert_loop(DType to, DType from) {
  return visit_dtype(to, [&]<class To>() {
    return visit_dtype(from,
                       []<class From>() -> ConvertLoop { return convert_elements<To, From>; });
  });
}

}  // namespace sorus::cpu
