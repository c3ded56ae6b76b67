#pragma once

#include <algorithm>
#include <cstdint>

#include "sorus/cpu/runtime.h"

namespace sorus::cpu {

// Elements of light work that are worth a thread of their own.
inline constexpr int64_t kGrain = 1 << 14;

// The grain in items, for items of `elements` each.
constexpr int64_t grain_for(int64_t elements) {
  return kGrain / std::max<int64_t>(elements, 1) + 1;
}

// Runs task(context, 0), ..., task(context, count - 1) on the thread pool. An exception from any of
// them is thrown here.
void run_tasks(int count, void (*task)(const void* context, int index), const void* context);

// Calls body(first, last) on equal shares of [0, count), each of at least `grain`. The same shares
// go to the same threads every time, so that data stays in one core's cache from kernel to kernel.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  const int64_t shares = count < 2 * grain ? 1 : std::min<int64_t>(count / grain, thread_count());
  if (shares == 1) {
    if (count > 0) body(int64_t{0}, count);
    return;
  }
  const auto share = [&](int i) { body(count * i / shares, count * (i + 1) / shares); };
  run_tasks(
      static_cast<int>(shares),
      [](const void* context, int i) { (*static_cast<const decltype(share)*>(context))(i); },
      &share);
}

// To be called before a library starts OpenMP threads on this thread.
void prepare_thread_pool();

}  // namespace sorus::cpu
