#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <optional>

#include "sorus/cpu/onednn.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu::onednn {
namespace {

struct BlasLayout {
  char transpose;
  int64_t stride;
};

std::optional<BlasLayout> blas_layout(const Matrix<float>& x, int64_t rows, int64_t columns) {
  if (x.column_stride == 1 && x.row_stride >= columns) return BlasLayout{'N', x.row_stride};
  if (x.row_stride == 1 && x.column_stride >= rows) return BlasLayout{'T', x.column_stride};
  return std::nullopt;
}

}  // namespace

bool multiply(const Product<float>& p) {
  const auto a = blas_layout(p.a, p.m, p.k);
  const auto b = blas_layout(p.b, p.k, p.n);
  if (!a || !b) return false;
  if (p.bias != nullptr && !p.accumulate) {
    parallel_for(p.m, grain_for(p.n), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) std::copy_n(p.bias, p.n, p.c + i * p.c_stride);
    });
  }
  prepare_thread_pool();
  const float beta = p.accumulate || p.bias != nullptr ? 1 : 0;
  const dnnl_status_t status =
      dnnl_sgemm(a->transpose, b->transpose, p.m, p.n, p.k, p.scale, p.a.data, a->stride, p.b.data,
                 b->stride, beta, p.c, p.c_stride);
  return status == dnnl_success;
}

}  // namespace sorus::cpu::onednn
