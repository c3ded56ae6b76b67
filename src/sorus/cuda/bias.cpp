#include "sorus/cuda/bias.h"

#include "sorus/cuda/kernels/bias.h"
#include "sorus/cuda/runtime/launch.h"

namespace sorus::cuda {

void add_bias(DType dtype, void* matrix, int64_t rows, int64_t columns, const void* bias) {
  constexpr KernelSource kAddBias{"bias.cuh", "add_bias"};
  const int widest = pack_width(size_of(dtype));
  const int64_t bytes = widest * size_of(dtype);
  const int width =
      columns % widest == 0 && is_aligned(matrix, bytes) && is_aligned(bias, bytes) ? widest : 1;
  const int64_t packs = rows * columns / width;
  launch(kAddBias, {dtype, width}, {blocks_for(packs)},
         BiasArguments{matrix, bias, packs, Divider::by(columns / width)});
}

}  // namespace sorus::cuda
