#include "sorus/cpu/image_simd.h"

#include "sorus/cpu/runtime.h"

namespace sorus::cpu {

namespace baseline {
ImageKernels make_image_kernels();
}
namespace avx2 {
ImageKernels make_image_kernels();
}
namespace avx512 {
ImageKernels make_image_kernels();
}

const ImageKernels& image_kernels() {
  static const ImageKernels kernels = [] {
#ifdef __x86_64__
    if (instruction_set() == "avx512") return avx512::make_image_kernels();
    if (instruction_set() == "avx2") return avx2::make_image_kernels();
#endif
    return baseline::make_image_kernels();
  }();
  return kernels;
}

}  // namespace sorus::cpu
