// What compiled kernels and the stand-in share. Declarations are the cheapest thing to compile,
// so the intrinsics are defined in the stand-in, for exactly the types that CUDA has.
#pragma once

namespace standin {

// What the driver knows about a kernel. NVRTC adds one for each, named standin_kernel_<name>.
struct Kernel {
  struct Parameter {
    unsigned size, alignment;
  };

  void (*run_thread)(void** parameters);
  const Parameter* parameters;  // ends with one of size zero
  unsigned max_threads;
};

}  // namespace standin

#define STANDIN_SHUFFLED(X) \
  X(int) X(unsigned) X(long) X(unsigned long) X(long long) X(unsigned long long) X(float) X(double)
#define STANDIN_ATOMIC(X) X(int) X(unsigned) X(unsigned long long)

#define STANDIN_DECLARE(T)                                                    \
  T __shfl_sync(unsigned mask, T value, int lane, int width = 32);            \
  T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32);   \
  T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32); \
  T __shfl_xor_sync(unsigned mask, T value, int lanes, int width = 32);       \
  unsigned __match_any_sync(unsigned mask, T value);
STANDIN_SHUFFLED(STANDIN_DECLARE)
#undef STANDIN_DECLARE

#define STANDIN_DECLARE(T)           \
  T atomicAdd(T* address, T value);  \
  T atomicMin(T* address, T value);  \
  T atomicMax(T* address, T value);  \
  T atomicAnd(T* address, T value);  \
  T atomicOr(T* address, T value);   \
  T atomicExch(T* address, T value); \
  T atomicCAS(T* address, T expected, T value);
STANDIN_ATOMIC(STANDIN_DECLARE)
#undef STANDIN_DECLARE
long long atomicMin(long long* address, long long value);
long long atomicMax(long long* address, long long value);
unsigned atomicInc(unsigned* address, unsigned limit);

// A barrier is known by its line, because the compiler may duplicate or merge the calls.
void __syncthreads(int line = __builtin_LINE());
int __syncthreads_count(int predicate, int line = __builtin_LINE());
int __syncthreads_or(int predicate, int line = __builtin_LINE());
int __syncthreads_and(int predicate, int line = __builtin_LINE());
void __syncwarp(unsigned mask = 0xFFFFFFFF);
unsigned __ballot_sync(unsigned mask, int predicate);
int __any_sync(unsigned mask, int predicate);
int __all_sync(unsigned mask, int predicate);
