#pragma once

// For the code that the CPU's kernels share with the GPU's.

#ifdef __CUDA_ARCH__
#define SORUS_INLINE __forceinline__
#define SORUS_UNROLL _Pragma("unroll")
#else
#define SORUS_INLINE [[gnu::always_inline]] inline
#define SORUS_UNROLL _Pragma("GCC unroll 16")
#endif
