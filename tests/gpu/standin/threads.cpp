// Runs a grid: blocks one after another, and a block's threads as fibers, in scrambled orders.
// A fiber runs thread after thread, and another fiber starts only when a thread has to wait.
#include <sys/mman.h>

#include <bit>
#include <numeric>
#include <random>
#include <utility>

#include "execution.h"

extern "C" {
standin::Index3 standin_thread_index, standin_block_index, standin_block_size, standin_grid_size;

// Saves the registers that a callee must keep on this stack, and continues on another.
[[gnu::visibility("hidden")]] void standin_switch(void** save, void* resume);
}

asm(R"(
  .pushsection .text
standin_switch:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  pop %rcx
  jmp *%rcx
  .popsection
)");

namespace standin {
namespace {

constexpr size_t kStackSize = 128 << 10;
constexpr size_t kGuardSize = 4096;
constexpr int kSavedRegisters = 6;

// Visits 0 to count - 1, each once, by a random stride.
class Scramble {
 public:
  Scramble(uint64_t count, std::mt19937_64& random) : count_(count), at_(random() % count) {
    do {
      stride_ = 1 + random() % count;
    } while (std::gcd(stride_, count) != 1);
  }

  uint64_t next() {
    at_ += stride_;
    return at_ -= at_ >= count_ ? count_ : 0;
  }

 private:
  uint64_t count_, at_, stride_;
};

struct Thread {
  void* stack_pointer;
  uint32_t warp_epoch;
  // Of the collective that it waits in:
  Collective kind;
  unsigned mask, source;
  uint64_t value, result;
};

struct Block {
  const Launch& launch;
  void** parameters;
  unsigned size;
  Scramble order;
  unsigned started = 0, finished = 0, fibers = 0;
  unsigned running = 0;
  unsigned arrived_lanes[kMaxThreads / kWarpSize] = {};
  int barrier_line = 0, barrier_votes = 0, barrier_result = 0;
};

Block* block = nullptr;
Thread threads[kMaxThreads];
auto& ready_threads = *new std::vector<unsigned>;
auto& threads_at_barrier = *new std::vector<unsigned>;
auto& scrambler = *new std::mt19937_64;
void* scheduler_stack = nullptr;
uint64_t block_epoch = 0;

Index3 unflatten(uint64_t index, Index3 size) {
  if (index < size.x) return {static_cast<unsigned>(index), 0, 0};
  uint64_t row = index / size.x;
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(row % size.y),
          static_cast<unsigned>(row / size.y)};
}

void become(unsigned thread) {
  block->running = thread;
  standin_thread_index = unflatten(thread, standin_block_size);
}

void suspend() { standin_switch(&threads[block->running].stack_pointer, scheduler_stack); }

void fiber_main() {
  while (block->started < block->size) {
    ++block->started;
    become(block->order.next());
    block->launch.kernel->run_thread(block->parameters);
    ++block->finished;
  }
  suspend();
}

void* new_fiber() {
  static unsigned guarded = 0;
  unsigned fiber = block->fibers++;
  char* bottom = local_memory().data() + (fiber + 1) * kStackSize;
  if (fiber == guarded) {
    mprotect(bottom, kGuardSize, PROT_NONE);
    ++guarded;
  }
  // The tops are staggered, or they would all fall into the same few sets of the cache.
  auto* top = reinterpret_cast<void**>(bottom + kStackSize - fiber % 32 * 320);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(&fiber_main);
  return top - 2 - kSavedRegisters;
}

[[noreturn]] void report_deadlock() {
  unsigned index = standin_block_index.x;
  for (unsigned warp = 0; warp * kWarpSize < block->size; ++warp) {
    unsigned arrived = block->arrived_lanes[warp];
    REQUIRE(arrived == 0,
            "a shuffle, vote or __syncwarp names the lanes %#010x, but only %#010x reach it (warp "
            "%u of block %u).",
            threads[warp * kWarpSize + std::countr_zero(arrived)].mask, arrived, warp, index);
  }
  violation("only %zu of the %u threads of block %u reach the barrier on line %d.",
            threads_at_barrier.size(), block->size, index, block->barrier_line);
}

void run_block() {
  ++block_epoch;
  poison_shared_memory();
  while (block->finished < block->size) {
    if (!ready_threads.empty()) {
      std::swap(ready_threads[scrambler() % ready_threads.size()], ready_threads.back());
      become(ready_threads.back());
      ready_threads.pop_back();
      standin_switch(&scheduler_stack, threads[block->running].stack_pointer);
    } else if (block->started < block->size) {
      standin_switch(&scheduler_stack, new_fiber());
    } else {
      report_deadlock();
    }
  }
}

template <class Visit>
void for_lanes(unsigned mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(std::countr_zero(mask)));
}

uint64_t collective_result(const Thread* warp, const Thread& lane) {
  uint64_t result = 0;
  if (lane.kind == Collective::shuffle) {
    if (lane.mask >> lane.source & 1) return warp[lane.source].value;
    return kPoison * 0x0001000100010001ULL;
  }
  if (lane.kind != Collective::barrier) {
    uint64_t wanted = lane.kind == Collective::match ? lane.value : 1;
    for_lanes(lane.mask, [&](unsigned i) { result |= uint64_t{warp[i].value == wanted} << i; });
  }
  return result;
}

}  // namespace

std::span<char> local_memory() {
  constexpr size_t kSize = (1 + kMaxThreads) * kStackSize;  // the parameters come first
  static void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  REQUIRE(memory != MAP_FAILED, "the host has no room for the stacks of a block's threads.");
  return {static_cast<char*>(memory), kSize};
}

void run(const Launch& launch) {
  [[maybe_unused]] static bool seeded = (scrambler.seed(number("SEED")), true);
  char* values = local_memory().data();
  launch.parameters.copy(values, launch.parameters.size());
  auto** table = reinterpret_cast<void**>(values + kMaxParameterSize);
  for (size_t i = 0; i < launch.offsets.size(); ++i) table[i] = values + launch.offsets[i];
  standin_grid_size = launch.grid;
  standin_block_size = launch.block;
  begin_checks(launch);
  Scramble order(launch.grid.volume(), scrambler);
  for (uint64_t i = 0; i < launch.grid.volume(); ++i) {
    auto size = static_cast<unsigned>(launch.block.volume());
    Block state{launch, table, size, Scramble(size, scrambler)};
    block = &state;
    standin_block_index = unflatten(order.next(), launch.grid);
    run_block();
    block = nullptr;
  }
}

bool is_in_kernel() { return is_accessing() && block; }

unsigned current_lane() { return block->running % kWarpSize; }

Moment now() { return {block_epoch, threads[block->running].warp_epoch, block->running}; }

bool is_ordered_before_now(Moment moment) {
  return moment.block_epoch != block_epoch || moment.thread == block->running ||
         (moment.thread / kWarpSize == block->running / kWarpSize &&
          moment.warp_epoch != threads[moment.thread].warp_epoch);
}

int block_barrier(int line, bool predicate) {
  if (threads_at_barrier.empty()) block->barrier_line = line;
  REQUIRE(line == block->barrier_line,
          "threads of one block wait at different barriers, on lines %d and %d.",
          std::min(line, block->barrier_line), std::max(line, block->barrier_line));
  block->barrier_votes += predicate;
  threads_at_barrier.push_back(block->running);
  if (threads_at_barrier.size() == block->size) {
    ++block_epoch;
    block->barrier_result = std::exchange(block->barrier_votes, 0);
    std::swap(ready_threads, threads_at_barrier);
  }
  suspend();
  return block->barrier_result;
}

uint64_t warp_collective(Collective kind, unsigned mask, uint64_t value, unsigned source) {
  unsigned lane = current_lane(), first = block->running - lane;
  REQUIRE(mask >> lane & 1, "lane %u is not in the mask %#010x that it gives.", lane, mask);
  if (block->size - first < kWarpSize) mask &= (1U << (block->size - first)) - 1;
  Thread* warp = &threads[first];
  Thread& self = warp[lane];
  self = {nullptr, self.warp_epoch, kind, mask, source, value, 0};
  unsigned& arrived = block->arrived_lanes[first / kWarpSize];
  arrived |= 1U << lane;
  bool complete = (arrived & mask) == mask;
  if (complete) {  // unless some of these lanes still wait in an earlier one, with another mask
    for_lanes(mask, [&](unsigned i) { complete &= warp[i].mask == mask && warp[i].kind == kind; });
  }
  if (complete) {
    arrived &= ~mask;
    for_lanes(mask, [&](unsigned i) {
      warp[i].result = collective_result(warp, warp[i]);
      warp[i].warp_epoch += kind == Collective::barrier;  // a shuffle does not order memory
      ready_threads.push_back(first + i);
    });
  }
  suspend();
  return self.result;
}

}  // namespace standin
