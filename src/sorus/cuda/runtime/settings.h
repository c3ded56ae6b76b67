#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace sorus::cuda {

// The defaults are MindSpore's.
struct Settings {
  std::atomic<bool> matmul_allows_tf32 = false;
  std::atomic<bool> conv_allows_tf32 = true;
  // Waits after each operation, so that a failure is raised by the one that caused it.
  std::atomic<bool> blocks_on_launch = false;
  // The most that the allocator may take from each card.
  std::atomic<size_t> memory_limit = SIZE_MAX;
};

inline constinit Settings settings;

}  // namespace sorus::cuda
