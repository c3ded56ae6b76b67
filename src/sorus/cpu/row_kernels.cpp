#include "sorus/cpu/row_kernels.h"

#include "sorus/cpu/runtime.h"

namespace sorus::cpu {

namespace baseline {
extern const RowKernels kRowKernels;
}
namespace avx2 {
extern const RowKernels kRowKernels;
}
namespace avx512 {
extern const RowKernels kRowKernels;
}

const RowKernels& row_kernels() {
  static const RowKernels* const kernels = [] {
#ifdef __x86_64__
    if (instruction_set() == "avx512") return &avx512::kRowKernels;
    if (instruction_set() == "avx2") return &avx2::kRowKernels;
#endif
    return &baseline::kRowKernels;
  }();
  return *kernels;
}

}  // namespace sorus::cpu
