#pragma once

// Element-wise functions and copies, over any strides.

#include <bit>

#include "sorus/cuda/kernels/basics.cuh"
#include "sorus/cuda/kernels/map.h"
#include "sorus/ops/higher_math.h"

namespace sorus::cuda {

struct Unchanged {
  static constexpr int kArity = 1;
  template <class T>
  SORUS_INLINE static T apply(T x) {
    return x;
  }
};

template <int kOperands>
SORUS_INLINE void find_offsets(const MapArguments& a, int64_t pack, int64_t (&offsets)[kOperands]) {
  const int last = a.rank - 1;
  SORUS_UNROLL
  for (int64_t& offset : offsets) offset = 0;
  SORUS_KEEP_LOOP
  for (int axis = 0; axis < last; ++axis) {
    const int64_t position = a.axes[axis].size.peel(pack);
    SORUS_UNROLL
    for (int i = 0; i < kOperands; ++i) offsets[i] += position * a.axes[axis].strides[i];
  }
  SORUS_UNROLL
  for (int i = 0; i < kOperands; ++i) offsets[i] += pack * a.axes[last].strides[i];
}

// A pack as whole registers. Taking narrow elements apart right after a load would wait for it, and
// so keep the next load from starting.
template <class T, int kWidth>
using Packed = std::conditional_t<(sizeof(T) < 4 && sizeof(T) * kWidth >= 4),
                                  Pack<uint32_t, (sizeof(T) * kWidth + 3) / 4>, Pack<T, kWidth>>;

// Within a pack, an input either runs along with the output or stands still.
template <class T, int kWidth>
SORUS_INLINE Packed<T, kWidth> read_operand(const MapArguments& a, int operand, int64_t offset) {
  const T* data = static_cast<const T*>(a.operands[operand].data);
  if (a.axes[0].strides[operand] != 0)
    return *reinterpret_cast<const Packed<T, kWidth>*>(data + offset);
  T value;
  if (data != nullptr) {
    value = data[offset];
  } else {
    const uint64_t words[] = {a.operands[operand].constant[0], a.operands[operand].constant[1]};
    memcpy(&value, words, sizeof value);
  }
  Pack<T, kWidth> pack;
  SORUS_UNROLL
  for (int i = 0; i < kWidth; ++i) pack[i] = value;
  return std::bit_cast<Packed<T, kWidth>>(pack);
}

template <class Function, class Computed, class First, class In>
SORUS_INLINE auto evaluate(First first, In second, In third) {
  if constexpr (Function::kArity == 1) {
    return Function::apply(convert<Computed>(first));
  } else if constexpr (Function::kArity == 2) {
    return Function::apply(convert<Computed>(first), convert<Computed>(second));
  } else {
    return Function::apply(first, convert<Computed>(second), convert<Computed>(third));
  }
}

template <class Function, class Computed, class Out, class In, int kWidth>
SORUS_INLINE void map(const MapArguments& a) {
  constexpr int kArity = Function::kArity;
  constexpr int kPacks = packs_per_thread(kWidth);
  using First = std::conditional_t<std::is_same_v<Function, math::Where>, bool, In>;
  const int64_t start = int64_t{blockIdx.x} * (kThreads * kPacks) + threadIdx.x;

  // All loads come before the first store, which the compiler would not dare to arrange.
  int64_t targets[kPacks];
  Packed<First, kWidth> first[kPacks];
  Packed<In, kWidth> second[kPacks]{};
  Packed<In, kWidth> third[kPacks]{};
  SORUS_UNROLL
  for (int k = 0; k < kPacks; ++k) {
    if (start + k * kThreads >= a.packs) continue;
    int64_t offsets[1 + kArity];
    find_offsets(a, start + k * kThreads, offsets);
    targets[k] = offsets[0];
    first[k] = read_operand<First, kWidth>(a, 1, offsets[1]);
    if constexpr (kArity > 1) second[k] = read_operand<In, kWidth>(a, 2, offsets[2]);
    if constexpr (kArity > 2) third[k] = read_operand<In, kWidth>(a, 3, offsets[3]);
  }
  SORUS_UNROLL
  for (int k = 0; k < kPacks; ++k) {
    if (start + k * kThreads >= a.packs) continue;
    const auto x = std::bit_cast<Pack<First, kWidth>>(first[k]);
    const auto y = std::bit_cast<Pack<In, kWidth>>(second[k]);
    const auto z = std::bit_cast<Pack<In, kWidth>>(third[k]);
    Pack<Out, kWidth> results;
    SORUS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      results[i] = convert<Out>(evaluate<Function, Computed>(x[i], y[i], z[i]));
    }
    store(static_cast<Out*>(a.operands[0].data) + targets[k], results);
  }
}

// A tile passes through shared memory, so that both its reads and its writes are of neighbours.
template <class T>
SORUS_INLINE void transpose(const TransposeArguments& a) {
  constexpr int kTile = TransposeArguments::kTile;
  __shared__ T tile[kTile][kTile + 1];  // the spare column spreads a column over the banks

  int64_t rest = blockIdx.x;
  const int64_t column = a.column_tiles.peel(rest) * kTile;
  const int64_t row = a.row_tiles.peel(rest) * kTile;
  T* to = static_cast<T*>(a.to) + column * a.to_stride + row;
  const T* from = static_cast<const T*>(a.from) + row * a.from_stride + column;
  SORUS_KEEP_LOOP
  for (int axis = 0; axis < a.rank; ++axis) {
    const int64_t position = a.outer[axis].size.peel(rest);
    to += position * a.outer[axis].to_stride;
    from += position * a.outer[axis].from_stride;
  }

  const int lane = threadIdx.x % kTile;
  SORUS_UNROLL
  for (int pass = 0; pass < kTile; pass += kThreads / kTile) {
    const int i = pass + threadIdx.x / kTile;
    if (row + i < a.rows && column + lane < a.columns)
      tile[i][lane] = from[i * a.from_stride + lane];
  }
  __syncthreads();
  SORUS_UNROLL
  for (int pass = 0; pass < kTile; pass += kThreads / kTile) {
    const int i = pass + threadIdx.x / kTile;
    if (column + i < a.columns && row + lane < a.rows) to[i * a.to_stride + lane] = tile[lane][i];
  }
}

}  // namespace sorus::cuda
