// The functions of prelude_intrinsics.h.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "execution.h"

namespace standin {
namespace {

template <class T>
uint64_t bits_of(T value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

// `pick` maps a lane's place in its group of `width` lanes to the place that it reads.
template <class T, class Pick>
T shuffle(unsigned mask, T value, int width, Pick pick) {
  REQUIRE(std::has_single_bit(unsigned(width)) && width <= 32, "a shuffle has the width %d.",
          width);
  int lane = static_cast<int>(current_lane()), place = lane & (width - 1);
  int source = lane - place + pick(place);
  uint64_t bits = warp_collective(Collective::shuffle, mask, bits_of(value), source);
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T, class Update>
T atomic(T* address, Update update) {
  check_atomic(address, sizeof(T));
  return std::exchange(*address, T(update(*address)));
}

}  // namespace
}  // namespace standin

using standin::Collective;

// A lane whose source lies past its group keeps its value. Only xor may read an earlier group.
#define DEFINE(T)                                                                             \
  T __shfl_sync(unsigned mask, T value, int lane, int width) {                                \
    return standin::shuffle(mask, value, width, [&](int) { return lane & (width - 1); });     \
  }                                                                                           \
  T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width) {                       \
    int by = int(delta % 32);                                                                 \
    return standin::shuffle(mask, value, width, [&](int i) { return i >= by ? i - by : i; }); \
  }                                                                                           \
  T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width) {                     \
    int by = int(delta % 32);                                                                 \
    return standin::shuffle(mask, value, width,                                               \
                            [&](int i) { return i + by < width ? i + by : i; });              \
  }                                                                                           \
  T __shfl_xor_sync(unsigned mask, T value, int lanes, int width) {                           \
    int lane = int(standin::current_lane()), by = (lane ^ (lanes & 31)) - lane;               \
    return standin::shuffle(mask, value, width,                                               \
                            [&](int i) { return i + by < width ? i + by : i; });              \
  }                                                                                           \
  unsigned __match_any_sync(unsigned mask, T value) {                                         \
    return standin::warp_collective(Collective::match, mask, standin::bits_of(value));        \
  }
STANDIN_SHUFFLED(DEFINE)
#undef DEFINE

#define DEFINE_ATOMIC(T, name, updated)                                               \
  T name(T* address, T value) {                                                       \
    return standin::atomic(address, [&]([[maybe_unused]] T old) { return updated; }); \
  }
#define DEFINE(T)                                                                          \
  DEFINE_ATOMIC(T, atomicAdd, uint64_t(old) + value)                                       \
  DEFINE_ATOMIC(T, atomicMin, std::min(old, value))                                        \
  DEFINE_ATOMIC(T, atomicMax, std::max(old, value))                                        \
  DEFINE_ATOMIC(T, atomicAnd, old& value)                                                  \
  DEFINE_ATOMIC(T, atomicOr, old | value)                                                  \
  DEFINE_ATOMIC(T, atomicExch, value)                                                      \
  T atomicCAS(T* address, T expected, T value) {                                           \
    return standin::atomic(address, [&](T old) { return old == expected ? value : old; }); \
  }
STANDIN_ATOMIC(DEFINE)
DEFINE_ATOMIC(long long, atomicMin, std::min(old, value))
DEFINE_ATOMIC(long long, atomicMax, std::max(old, value))
DEFINE_ATOMIC(unsigned, atomicInc, old >= value ? 0 : old + 1)
#undef DEFINE
#undef DEFINE_ATOMIC

void __syncthreads(int line) { standin::block_barrier(line, false); }

int __syncthreads_count(int predicate, int line) { return standin::block_barrier(line, predicate); }

int __syncthreads_or(int predicate, int line) { return __syncthreads_count(predicate, line) != 0; }

int __syncthreads_and(int predicate, int line) { return !__syncthreads_or(!predicate, line); }

void __syncwarp(unsigned mask) { standin::warp_collective(Collective::barrier, mask, 0); }

unsigned __ballot_sync(unsigned mask, int predicate) {
  return standin::warp_collective(Collective::ballot, mask, predicate != 0);
}

int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }

int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
