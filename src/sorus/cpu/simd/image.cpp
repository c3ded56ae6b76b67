#include "sorus/cpu/simd/image.h"

namespace sorus::cpu::SORUS_ISA {

ImageKernels make_image_kernels() {
  ImageKernels table{.width = kWidth, .panel = kPanel};
  add_winograd(table);
  add_direct_conv(table);
  add_row_sweeps(table);
  add_batch_norm(table);
  return table;
}

}  // namespace sorus::cpu::SORUS_ISA
