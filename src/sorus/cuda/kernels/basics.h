#pragma once

// In this folder, a .h file holds what the host and a kernel must agree on, and a .cuh file holds
// kernels. NVRTC treats every function as a device function, so none needs a mark.

#include <cstdint>

namespace sorus::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;  // in a block, unless its launch says otherwise

// Divides numbers from 0 to 2⁶³ by a multiplication and a shift, since a GPU has no instruction
// for it (Granlund and Montgomery, "Division by invariant integers using multiplication", 1994).
struct Divider {
  int64_t divisor;
  uint64_t multiplier;
  int64_t shift;

#ifdef __CUDACC_RTC__
  __forceinline__ int64_t quotient(int64_t number) const {
    const auto bits = static_cast<uint64_t>(number);
    return static_cast<int64_t>((__umul64hi(bits, multiplier) + bits) >> shift);
  }
  // Leaves the quotient in `number`, and returns the remainder.
  __forceinline__ int64_t peel(int64_t& number) const {
    const int64_t whole = number;
    number = quotient(whole);
    return whole - number * divisor;
  }
#else
  // Below 1, as for an empty tensor, the divisor counts as 1.
  static Divider by(int64_t divisor) {
    if (divisor <= 1) return {1, 0, 0};
    const int shift = 64 - __builtin_clzll(divisor - 1);
    const __uint128_t excess = (uint64_t{1} << shift) - divisor;
    return {divisor, static_cast<uint64_t>((excess << 64) / divisor) + 1, shift};
  }
#endif
};

}  // namespace sorus::cuda
