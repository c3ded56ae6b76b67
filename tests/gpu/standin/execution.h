// How a launch runs: what modules, threads and the checks of memory accesses share.
#pragma once

#include "driver.h"
#include "prelude_intrinsics.h"

namespace standin {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxThreads = 1024;
constexpr size_t kMaxSharedSize = 48 << 10;
constexpr size_t kMaxParameterSize = 4 << 10;

// What NVRTC returns is this header, followed by a shared object for the host.
struct ImageHeader {
  static constexpr char kMagic[] = "\177standin-image";

  char magic[16];
  bool is_ptx;
  Version architecture;
  Version toolkit;
  size_t size;
  size_t hash;
};

struct Index3 {
  unsigned x, y, z;

  uint64_t volume() const { return uint64_t{x} * y * z; }
};

struct Launch {
  CUcontext context;
  const Kernel* kernel;
  std::span<const char> module;  // its code and constants
  size_t shared_size;
  Index3 grid, block;
  std::string parameters;
  std::vector<size_t> offsets;
};

void run(const Launch& launch);

// The memory of threads' stacks and of the running kernel's parameters.
std::span<char> local_memory();

bool is_in_kernel();

// Tells, of two accesses to shared memory, whether a barrier lies between them.
struct Moment {
  uint64_t block_epoch = 0;
  uint32_t warp_epoch = 0;
  uint32_t thread = 0;
};
Moment now();
bool is_ordered_before_now(Moment moment);

void begin_checks(const Launch& launch);
void poison_shared_memory();
void check_atomic(const void* address, size_t size);

// Waits for the block's other threads, and returns how many gave a true predicate.
int block_barrier(int line, bool predicate);

enum class Collective : uint8_t { barrier, shuffle, ballot, match };

// Waits for the lanes in `mask`. A shuffle returns the value of the lane `source`.
uint64_t warp_collective(Collective kind, unsigned mask, uint64_t value, unsigned source = 0);
unsigned current_lane();

}  // namespace standin
