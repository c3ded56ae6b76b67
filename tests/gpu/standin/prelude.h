// What NVRTC gives every program, for the host's compiler. It includes no standard header.
#include "prelude_intrinsics.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define _Pragma(text)  // unrolled loops would take half as long again to compile
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(n) __attribute__((aligned(n)))
#define __shared__ thread_local  // see Note [Shared memory]

using size_t = unsigned long;
using ptrdiff_t = long;

struct uint3 {
  unsigned x, y, z;
};
extern const uint3 threadIdx asm("standin_thread_index"), blockIdx asm("standin_block_index");
extern const uint3 blockDim asm("standin_block_size"), gridDim asm("standin_grid_size");
constexpr int warpSize = 32;

namespace standin {

template <int...>
struct Indices {};

template <auto kernel, class Signature = decltype(kernel)>
struct Entry;

template <auto kernel, class... Parameters>
struct Entry<kernel, void (*)(Parameters...)> {
  template <int... i>
  static void call(void** values, Indices<i...>) {
    kernel(*static_cast<Parameters*>(values[i])...);
  }
  static void run(void** values) {
    call(values, Indices<__integer_pack(int(sizeof...(Parameters)))...>());
  }
  static constexpr Kernel::Parameter parameters[] = {{sizeof(Parameters), alignof(Parameters)}...,
                                                     {}};
};

constexpr unsigned max_threads(unsigned threads = 1024, unsigned = 0, unsigned = 0) {
  return threads;
}

template <class T>
concept Loadable = !__is_same(T, bool) && !__is_class(T) && !__is_enum(T);

}  // namespace standin

// Blocks run one after another, so a fence only has to stop the compiler.
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }

template <standin::Loadable T>
T __ldg(const T* address) {
  return *address;
}
template <standin::Loadable T>
T __ldcg(const T* address) {
  return *address;
}

extern "C" void* memcpy(void*, const void*, size_t);
extern "C" void* memset(void*, int, size_t);
extern "C" int printf(const char*, ...);

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

#define STANDIN_CAST(name, To, From) \
  inline To name(From x) { return __builtin_bit_cast(To, x); }
STANDIN_CAST(__int_as_float, float, int)
STANDIN_CAST(__uint_as_float, float, unsigned)
STANDIN_CAST(__float_as_int, int, float)
STANDIN_CAST(__float_as_uint, unsigned, float)
STANDIN_CAST(__longlong_as_double, double, long long)
STANDIN_CAST(__double_as_longlong, long long, double)

#define STANDIN_ORDER(T)                           \
  inline T min(T a, T b) { return b < a ? b : a; } \
  inline T max(T a, T b) { return a < b ? b : a; }
STANDIN_ORDER(int)
STANDIN_ORDER(unsigned)
STANDIN_ORDER(long)
STANDIN_ORDER(unsigned long)
STANDIN_ORDER(long long)
STANDIN_ORDER(unsigned long long)

// The C library's functions, under C's names and as overloads for float.
#define STANDIN_MATH(name, ...)                 \
  extern "C" double name(__VA_ARGS__(double));  \
  extern "C" float name##f(__VA_ARGS__(float)); \
  float name(__VA_ARGS__(float)) asm(#name "f");
#define STANDIN_ONE(T) T
#define STANDIN_TWO(T) T, T
#define STANDIN_THREE(T) T, T, T
#define STANDIN_UNARY(a, b, c, d) \
  STANDIN_MATH(a, STANDIN_ONE)    \
  STANDIN_MATH(b, STANDIN_ONE) STANDIN_MATH(c, STANDIN_ONE) STANDIN_MATH(d, STANDIN_ONE)
#define STANDIN_BINARY(a, b, c) \
  STANDIN_MATH(a, STANDIN_TWO) STANDIN_MATH(b, STANDIN_TWO) STANDIN_MATH(c, STANDIN_TWO)
STANDIN_UNARY(exp, exp2, expm1, sqrt)
STANDIN_UNARY(log, log2, log10, log1p)
STANDIN_UNARY(sin, cos, tan, cbrt)
STANDIN_UNARY(asin, acos, atan, fabs)
STANDIN_UNARY(sinh, cosh, tanh, rint)
STANDIN_UNARY(asinh, acosh, atanh, nearbyint)
STANDIN_UNARY(erf, erfc, lgamma, tgamma)
STANDIN_UNARY(floor, ceil, trunc, round)
STANDIN_BINARY(pow, fmod, remainder)
STANDIN_BINARY(fmin, fmax, nextafter)
STANDIN_BINARY(hypot, atan2, copysign)
STANDIN_MATH(fma, STANDIN_THREE)
extern "C" double jn(int, double);
extern "C" double yn(int, double);
extern "C" void sincos(double, double*, double*);
extern "C" void sincosf(float, float*, float*);
extern "C" int abs(int);
long abs(long) asm("labs");
long long abs(long long) asm("llabs");

// These go through base 2 as the hardware does, and lose as much accuracy.
inline float __expf(float x) { return exp2f(x * 1.44269504F); }
inline float __logf(float x) { return log2f(x) * 0.69314718F; }

// Unlike the standard library, NVRTC returns int from isnan and its kin.
#define STANDIN_REAL(T)                                           \
  inline T abs(T x) { return fabs(x); }                           \
  inline T min(T a, T b) { return fmin(a, b); }                   \
  inline T max(T a, T b) { return fmax(a, b); }                   \
  inline T rsqrt(T x) { return 1 / sqrt(x); }                     \
  inline int isnan(T x) { return __builtin_isnan(x) != 0; }       \
  inline int isinf(T x) { return __builtin_isinf(x) != 0; }       \
  inline int isfinite(T x) { return __builtin_isfinite(x) != 0; } \
  inline int signbit(T x) { return __builtin_signbit(x) != 0; }
STANDIN_REAL(float)
STANDIN_REAL(double)
inline float rsqrtf(float x) { return rsqrt(x); }

// The fast division multiplies by a reciprocal, which is flushed to zero for a huge divisor.
inline float __fdividef(float x, float y) { return fabsf(y) > 0x1p126F ? x * 0 : x / y; }
