#pragma once

// What the calls to cuBLASLt and to cuDNN have in common.

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "sorus/core/dtype.h"
#include "sorus/cuda/runtime/gpu.h"
#include "sorus/cuda/runtime/recording.h"

namespace sorus::cuda {

// The dtype in which the libraries can work on this one: they have no bfloat16 before Ampere.
inline DType library_dtype(DType dtype) {
  return dtype == DType::BFloat16 && Gpu::current().card().capability < 80 ? DType::Float32 : dtype;
}

// One T for each GPU, such as a library's handle. Like a PlanCache, it is never destroyed: the
// libraries may already have shut down when the process exits.
template <class T>
T& for_current_gpu() {
  static std::mutex mutex;
  static auto& all = *new std::map<const Gpu*, T>;
  const std::scoped_lock lock(mutex);
  return all[&Gpu::current()];
}

// The plans that were used last. A key holds everything that decides its plan, and is compared as
// bytes.
template <class Key, class Plan>
class PlanCache {
  static_assert(std::has_unique_object_representations_v<Key>);

 public:
  // A network needs three for each shape of layer, and a plan of cuDNN's takes about 200 KiB.
  static constexpr size_t kMostPlans = 2048;

  static PlanCache& shared() {
    static auto& cache = *new PlanCache;
    return cache;
  }

  // Null if there is none.
  std::shared_ptr<Plan> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    found->second.last_use = ++clock_;
    return in_use(found->second.plan);
  }

  std::shared_ptr<Plan> keep(const Key& key, std::shared_ptr<Plan> plan) {
    const std::scoped_lock lock(mutex_);
    entries_[key] = {plan, ++clock_};
    if (entries_.size() > kMostPlans) {
      entries_.erase(std::ranges::min_element(
          entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
    }
    return in_use(std::move(plan));
  }

 private:
  // A plan may own the kernel that a recording launches.
  static std::shared_ptr<Plan> in_use(std::shared_ptr<Plan> plan) {
    if (Recording* recording = Recording::current()) recording->keep(plan);
    return plan;
  }

  struct Entry {
    std::shared_ptr<Plan> plan;
    uint64_t last_use;
  };

  struct Bytes {
    static std::string_view of(const Key& key) {
      return {reinterpret_cast<const char*>(&key), sizeof key};
    }
    size_t operator()(const Key& key) const { return std::hash<std::string_view>()(of(key)); }
    bool operator()(const Key& a, const Key& b) const { return of(a) == of(b); }
  };

  std::mutex mutex_;
  std::unordered_map<Key, Entry, Bytes, Bytes> entries_;
  uint64_t clock_ = 0;
};

}  // namespace sorus::cuda
