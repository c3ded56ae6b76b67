// The arithmetic of the libraries: arrays are read into plain vectors, multiplied and written back.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <library_types.h>

#include <algorithm>
#include <bit>
#include <complex>
#include <cstring>
#include <utility>

#include "driver.h"

namespace standin {

using Sizes = std::vector<int64_t>;

// Calls `visit` with a value of the C++ type.
template <class Visit>
auto with_type(cudaDataType type, Visit visit) {
  // clang-format off
  switch (type) {
    case CUDA_R_16F: return visit(__half());
    case CUDA_R_16BF: return visit(__nv_bfloat16());
    case CUDA_R_32F: return visit(0.0F);
    case CUDA_R_64F: return visit(0.0);
    case CUDA_C_32F: return visit(std::complex<float>());
    case CUDA_C_64F: return visit(std::complex<double>());
    default: violation("the stand-in does not know the data type %d.", type);
  }
  // clang-format on
}

inline size_t size_of(cudaDataType type) {
  return with_type(type, [](auto value) { return sizeof value; });
}

inline size_t alignment_of(const void* pointer) {
  return size_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(pointer) | 256);
}

inline void check_alignment(const void* pointer, size_t alignment, const char* what) {
  REQUIRE(reinterpret_cast<uintptr_t>(pointer) % alignment == 0,
          "%s at %p is not aligned to %zu bytes, as was promised or is required.", what, pointer,
          alignment);
}

// A library built for a later major version of CUDA than the driver's does not start.
inline bool driver_runs_libraries() {
  return version("TOOLKIT").major <= version("DRIVER_CUDA").major;
}

inline bool has_tf32(CUcontext context) {
  const char* override = getenv("NVIDIA_TF32_OVERRIDE");
  return context->capability.major >= 8 && !(override && strcmp(override, "0") == 0);
}

enum class Rounding : uint8_t { none, tf32, half, bfloat16 };

inline Rounding rounding_of(cudaDataType type) {
  return type == CUDA_R_16F    ? Rounding::half
         : type == CUDA_R_16BF ? Rounding::bfloat16
                               : Rounding::none;
}

template <class T>
T rounded(T value, Rounding rounding) {
  if constexpr (std::is_same_v<T, std::complex<float>>) {
    return {rounded(value.real(), rounding), rounded(value.imag(), rounding)};
  } else if constexpr (std::is_same_v<T, float>) {
    if (rounding == Rounding::half) return __half(value);
    if (rounding == Rounding::bfloat16) return __nv_bfloat16(value);
    if (rounding == Rounding::tf32 && std::isfinite(value)) {
      return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1FFFU);
    }
  }
  return value;
}

// A strided array in the card's memory. `T` is the type that its elements are computed in.
struct Array {
  const char* name;
  cudaDataType type;
  Sizes sizes, strides;
  void* data = nullptr;

  int64_t count() const {
    int64_t count = 1;
    for (int64_t size : sizes) count *= size;
    return count;
  }

  size_t extent() const {
    int64_t last = 0;
    for (size_t i = 0; i < sizes.size(); ++i) last += (sizes[i] - 1) * strides[i];
    return (last + 1) * size_of(type);
  }

  void check(CUcontext context, size_t alignment) const {
    check_extent(context, data, extent(), name);
    check_alignment(data, std::max(alignment, size_of(type)), name);
  }

  void check_apart_from(const Array& other) const {
    auto *start = static_cast<char*>(data), *other_start = static_cast<char*>(other.data);
    REQUIRE(start + extent() <= other_start || other_start + other.extent() <= start,
            "%s overlaps %s.", name, other.name);
  }

  template <class T>
  std::vector<T> read(Rounding rounding = Rounding::none) const {
    std::vector<T> values(count());
    visit<T>([&](int64_t i, auto& element) { values[i] = rounded(T(element), rounding); });
    return values;
  }

  template <class T>
  void write(const std::vector<T>& values) const {
    visit<T>([&]<class Element>(int64_t i, Element& element) { element = Element(values[i]); });
  }

 private:
  template <class T, class Visit>
  void visit(Visit visit) const {
    open_memory(nullptr, data, extent(), name);
    with_type(type, [&]<class Element>(Element) {
      if constexpr (std::is_same_v<Element, T> || (sizeof(Element) == 2 && sizeof(T) == 4)) {
        Sizes at(sizes.size());
        int64_t offset = 0;
        for (int64_t i = 0, total = count(); i < total; ++i) {
          visit(i, static_cast<Element*>(data)[offset]);
          for (size_t axis = sizes.size(); axis-- > 0;) {
            offset += strides[axis];
            if (++at[axis] < sizes[axis]) break;
            offset -= std::exchange(at[axis], 0) * strides[axis];
          }
        }
      } else {
        violation("%s has a type that its operation is not computed in.", name);
      }
    });
  }
};

// Memory that an algorithm overwrites, so that it must not be in use for anything else.
struct Workspace {
  void* data;
  size_t size;

  void check(CUcontext context, size_t alignment, const std::vector<const Array*>& others) const {
    if (size == 0) return;
    check_extent(context, data, size, "the workspace");
    check_alignment(data, alignment, "the workspace");
    Array bytes{"the workspace", CUDA_R_16F, {static_cast<int64_t>(size / 2)}, {1}, data};
    for (const Array* other : others) bytes.check_apart_from(*other);
  }

  void overwrite() const {
    if (size == 0) return;
    open_memory(nullptr, data, size, "the workspace");
    poison(data, size / 2 * 2);
  }
};

constexpr int64_t kSplitLength = 128;

// Adds to c (m by n) the product of a (m by k, with the given strides) and b (k by n). As on a
// card, a long sum is split; `partial` is the precision in which its parts are kept.
template <class T>
void add_product(int64_t m, int64_t n, int64_t k, const T* a, int64_t a_row_stride,
                 int64_t a_column_stride, const T* b, T* c, Rounding partial) {
  std::vector<T> sums(n);
  for (int64_t start = 0; start < k; start += kSplitLength) {
    for (int64_t i = 0; i < m; ++i) {
      std::ranges::fill(sums, T());
      for (int64_t inner = start; inner < std::min(k, start + kSplitLength); ++inner) {
        T factor = a[i * a_row_stride + inner * a_column_stride];
        for (int64_t j = 0; j < n; ++j) sums[j] += factor * b[inner * n + j];
      }
      for (int64_t j = 0; j < n; ++j) c[i * n + j] = rounded(c[i * n + j] + sums[j], partial);
    }
  }
}

}  // namespace standin
