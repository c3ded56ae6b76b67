#include "sorus/cpu/simd/kernels.h"

#include "sorus/cpu/simd/vec.h"

#define SORUS_QUOTE(name) #name
#define SORUS_TEXT(macro) SORUS_QUOTE(macro)

namespace sorus::cpu::SORUS_ISA {

SimdKernels make_kernels() {
  SimdKernels table{.name = SORUS_TEXT(SORUS_ISA), .width = kWidth};
  add_elementwise(table);
  add_gemm(table);
  add_neural(table);
  add_recurrent(table);
  add_updates(table);
  return table;
}

}  // namespace sorus::cpu::SORUS_ISA
