// Checks every load and store of a kernel. Kernels are compiled with -fsanitize=thread only for
// the call that it puts before each access; the functions that are called are ours.
#include <signal.h>

#include <algorithm>
#include <cstring>

#include "execution.h"

namespace standin {
namespace {

enum class Access : uint8_t { read, write, atomic };

struct Range {
  uintptr_t start = 0, size = 0;

  Range() = default;
  Range(std::span<const char> bytes)
      : start(reinterpret_cast<uintptr_t>(bytes.data())), size(bytes.size()) {}
  bool holds(uintptr_t address, size_t length) const {
    return address - start < size && length <= size - (address - start);
  }
};

// Note [Shared memory]. A __shared__ variable is compiled as thread-local, and the linker sends its
// look-up here. So a module's TLS segment gives the size, and every block has this one buffer.
alignas(1024) char shared_memory[2 * kMaxSharedSize];  // with room to tell what overran it
Moment last_write[kMaxSharedSize], last_read[kMaxSharedSize];

const Launch* checked_launch = nullptr;
Range local_range;
Range open_ranges[256];  // by page; they spare most accesses the search for their allocation

void check_shared(size_t offset, size_t size, Access access) {
  REQUIRE(offset + size <= checked_launch->shared_size,
          "an access at offset %zu is outside the block's %zu bytes of shared memory.", offset,
          checked_launch->shared_size);
  Moment moment = now();
  for (size_t i = offset; i < offset + size; i += 4) {
    // Several threads may store to one place, as they do to raise a flag.
    Moment other = access == Access::write ? last_read[i] : last_write[i];
    REQUIRE(is_ordered_before_now(other),
            "thread %u %s shared memory at offset %zu, which thread %u %s with no barrier between.",
            moment.thread, access == Access::write ? "writes" : "reads", i, other.thread,
            access == Access::write ? "read" : "wrote");
    if (access == Access::read) last_read[i] = moment;
    if (access == Access::write) last_write[i] = moment;
  }
}

Range& open_range_at(uintptr_t address) { return open_ranges[(address >> 12) % 256]; }

[[gnu::noinline]] void check_elsewhere(const void* pointer, size_t size, Access access) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  if (Range(shared_memory).holds(address, 1)) {
    check_shared(static_cast<const char*>(pointer) - shared_memory, size, access);
  } else if (Range(checked_launch->module).holds(address, size)) {
    open_range_at(address) = checked_launch->module;
  } else if (size > 0) {
    open_range_at(address) = open_memory(checked_launch->context, pointer, size,
                                         access == Access::read ? "a read" : "a write");
  }
}

inline void check_access(const void* pointer, size_t size, Access access) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  if (address - local_range.start < local_range.size) return;
  if (!open_range_at(address).holds(address, size)) check_elsewhere(pointer, size, access);
}

struct sigaction earlier_handlers[NSIG];

void on_fault(int signal, siginfo_t* info, void*) {
  if (signal == SIGSEGV && residence_of(info->si_addr) == Residence::device) {
    REQUIRE(is_in_kernel(), "device memory at %p is read or written by the host.", info->si_addr);
    // The compiler leaves a few accesses without a call, such as a struct that is passed by value.
    open_memory(checked_launch->context, info->si_addr, 1, "an access");
    return;
  }
  if (is_in_kernel()) {
    REQUIRE(signal != SIGILL, "a load or store is misaligned for its type.");
    REQUIRE(signal != SIGFPE, "an integer is divided by zero, or the quotient overflows.");
    violation("an access at %p is illegal, or a thread's stack has overflowed.", info->si_addr);
  }
  sigaction(signal, &earlier_handlers[signal], nullptr);
  raise(signal);
}

}  // namespace

void begin_checks(const Launch& launch) {
  checked_launch = &launch;
  local_range = Range(local_memory());
  std::ranges::fill(open_ranges, Range());
}

void poison_shared_memory() { poison(shared_memory, checked_launch->shared_size); }

void check_atomic(const void* address, size_t size) {
  auto place = reinterpret_cast<uintptr_t>(address);
  REQUIRE(place % size == 0, "an atomic operation at %p is misaligned.", address);
  REQUIRE(!local_range.holds(place, size), "an atomic operation is on a thread's local memory.");
  check_access(address, size, Access::atomic);
}

void install_fault_handlers() {
  struct sigaction handler = {};
  handler.sa_sigaction = on_fault;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int signal : {SIGSEGV, SIGILL, SIGFPE})
    sigaction(signal, &handler, &earlier_handlers[signal]);
}

extern "C" {

#define DEFINE(size)                                                                   \
  void __tsan_read##size(void* address) { check_access(address, size, Access::read); } \
  void __tsan_write##size(void* address) { check_access(address, size, Access::write); }
DEFINE(1)
DEFINE(2)
DEFINE(4)
DEFINE(8)
DEFINE(16)
#undef DEFINE

void __tsan_init() {}

void __tsan_read_range(void* address, long size) { check_access(address, size, Access::read); }

void __tsan_write_range(void* address, long size) { check_access(address, size, Access::write); }

void* __wrap_memcpy(void* to, const void* from, size_t size) {
  check_access(from, size, Access::read);
  check_access(to, size, Access::write);
  return memcpy(to, from, size);
}

void* __wrap_memset(void* to, int value, size_t size) {
  check_access(to, size, Access::write);
  return memset(to, value, size);
}

// The argument is a module's number, followed by an offset in its TLS segment.
void* __wrap___tls_get_addr(const size_t* variable) { return shared_memory + variable[1]; }

}  // extern "C"
}  // namespace standin
