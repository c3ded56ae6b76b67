#include "sorus/cpu/parallel.h"

#include <omp.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>

#include "sorus/core/error.h"
#include "sorus/core/platform.h"

namespace sorus::cpu {
namespace {

constexpr int kMostThreads = 1024;

// Note [Threads after a fork]
// A child inherits the pool's bookkeeping but not its threads, and would wait for them for ever.
// libgomp ends its threads at a pause, so it gets one before a fork. LLVM's runtime can hang or
// abort after either kind of pause. It forgets its threads in the child instead, unless
// KMP_INIT_AT_FORK=FALSE, which scikit-learn and joblib set. Then the child runs on one thread.
enum class Pool : uint8_t { Whole, JustForked, Lost };
std::atomic<Pool> pool = Pool::Whole;
int (*threads_known_to_llvm)() = nullptr;

void guard_against_forks() {
  // Asked at run time, because conda may install LLVM's runtime under libgomp's name.
  if (void* runtime = platform::library_holding(reinterpret_cast<void*>(&omp_get_max_threads))) {
    threads_known_to_llvm =
        reinterpret_cast<int (*)()>(platform::find_symbol(runtime, "kmp_get_num_known_threads"));
  }
  if (threads_known_to_llvm == nullptr) {
    platform::on_fork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr);
    return;
  }
  // The verdict must wait, because the runtime's own handler may run after this one.
  platform::in_forked_child([] {
    if (pool != Pool::Lost) pool = Pool::JustForked;
  });
}

bool is_pool_lost() {
  if (pool == Pool::JustForked) pool = threads_known_to_llvm() > 1 ? Pool::Lost : Pool::Whole;
  return pool == Pool::Lost;
}

std::atomic<int>& chosen_count() {
  static std::atomic<int> count = [] {
    guard_against_forks();
    const bool is_set = std::getenv("OMP_NUM_THREADS") != nullptr;
    return is_set ? std::min(omp_get_max_threads(), kMostThreads) : platform::usable_processors();
  }();
  return count;
}

}  // namespace

int thread_count() { return is_pool_lost() ? 1 : chosen_count().load(std::memory_order_relaxed); }

void set_thread_count(int count) {
  if (count < 1 || count > kMostThreads) {
    throw value_error("bad-argument", "Sorus cannot run on ", count, " threads.")
        .fix("choose 1 to ", kMostThreads, "; this process has ", platform::usable_processors(),
             " processors.");
  }
  chosen_count() = count;
}

void prepare_thread_pool() { omp_set_num_threads(thread_count()); }

void run_tasks(int count, void (*task)(const void*, int), const void* context) {
  std::exception_ptr failure;
  std::once_flag first_failure;
  // Always the whole team: libgomp ends the threads that a smaller one leaves out.
#pragma omp parallel num_threads(thread_count())
  for (int i = omp_get_thread_num(); i < count; i += omp_get_num_threads()) {
    try {
      task(context, i);
    } catch (...) {
      std::call_once(first_failure, [&] { failure = std::current_exception(); });
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace sorus::cpu
