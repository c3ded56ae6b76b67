#pragma once

// For the code that the CPU's kernels share with the GPU's. SORUS_KEEP_LOOP is for a loop
// whose unrolling would only add code, and the division that works out its number of turns.

#ifdef __CUDA_ARCH__
#define SORUS_INLINE __forceinline__
#define SORUS_UNROLL _Pragma("unroll")
#define SORUS_KEEP_LOOP _Pragma("unroll 1")
#else
#define SORUS_INLINE [[gnu::always_inline]] inline
#define SORUS_UNROLL _Pragma("GCC unroll 16")
#define SORUS_KEEP_LOOP
#endif
