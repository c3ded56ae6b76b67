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

std::atomic<int>& chosen_count() {
  static std::atomic<int> count = [] {
    // A child inherits the pool's bookkeeping but not its threads, and would wait for ever. libgomp
    // ends them at any pause. LLVM's runtime handles a fork by itself, and hangs at a hard one.
    platform::on_fork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr);
    const bool is_set = std::getenv("OMP_NUM_THREADS") != nullptr;
    return is_set ? std::min(omp_get_max_threads(), kMostThreads) : platform::usable_processors();
  }();
  return count;
}

}  // namespace

int thread_count() { return chosen_count().load(std::memory_order_relaxed); }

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
