#pragma once

// Running our own kernels. Each is a function template in cuda/kernels that takes one struct:
//
//   constexpr KernelSource kScale{"scale.cuh", "scale"};
//   launch(kScale, {x.dtype(), 4}, {blocks_for(count)}, ScaleArguments{...});
//
// compiles `scale<float, 4>(const ScaleArguments&)` on first use, and queues it on this thread's
// stream of the current GPU.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <type_traits>

#include "sorus/core/dims.h"
#include "sorus/core/dtype.h"
#include "sorus/cuda/kernels/basics.h"

namespace sorus::cuda {

struct KernelSource {
  const char* header;  // in cuda/kernels
  const char* function;
  const char* definitions = "";  // of generated types, which the template arguments name
};

class TemplateArgument {
 public:
  TemplateArgument(DType dtype) : kind_(Kind::DType), value_(static_cast<int64_t>(dtype)) {}
  TemplateArgument(bool flag) : kind_(Kind::Flag), value_(flag) {}
  TemplateArgument(int number) : kind_(Kind::Number), value_(number) {}
  // A literal, such as math::Add::kQualifiedName. It is looked up by its address.
  TemplateArgument(const char* name) : kind_(Kind::Name), name_(name) {}

  // As C++.
  std::string text() const;
  uint64_t key() const {
    return name_ != nullptr ? reinterpret_cast<uintptr_t>(name_) : static_cast<uint64_t>(value_);
  }

 private:
  enum class Kind : uint8_t { DType, Flag, Number, Name };

  Kind kind_;
  int64_t value_ = 0;
  const char* name_ = nullptr;
};

// An empty grid launches nothing. Each number of threads is a compilation of its own.
struct Grid {
  static constexpr int64_t kMostBlocks = 0x7fffffff;
  static constexpr int64_t kMostRows = 0xffff;

  int64_t blocks;    // gridDim.x
  int64_t rows = 1;  // gridDim.y
  int threads = kThreads;
};

// Blocks that cover `items`, or as many as a grid can hold: loop with `for_each_item`.
inline int64_t blocks_for(int64_t items, int64_t items_per_block = kThreads) {
  return std::min(ceil_div(items, items_per_block), Grid::kMostBlocks);
}

// How many blocks of kThreads the current GPU runs at once, roughly.
int64_t resident_blocks();

// Elements of this size in one 16-byte access, up to 8.
constexpr int pack_width(int64_t element_size) { return element_size <= 2 ? 8 : 16 / element_size; }

inline bool is_aligned(const void* address, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

void launch_bytes(const KernelSource& source, std::span<const TemplateArgument> template_arguments,
                  Grid grid, const void* arguments, size_t size);

template <class Arguments>
void launch(const KernelSource& source, std::initializer_list<TemplateArgument> template_arguments,
            Grid grid, const Arguments& arguments) {
  static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
  launch_bytes(source, {template_arguments.begin(), template_arguments.size()}, grid, &arguments,
               sizeof arguments);
}

}  // namespace sorus::cuda
