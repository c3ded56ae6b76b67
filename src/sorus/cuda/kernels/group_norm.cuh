#pragma once

// See `GroupArguments`.

#include "sorus/cuda/kernels/rows.cuh"

namespace sorus::cuda {

// A thread's pixels of its channel.
template <class T>
class GroupShare {
 public:
  using Pair = Pack<T, 2>;

  SORUS_INLINE explicit GroupShare(const GroupArguments& arguments)
      : a_(arguments),
        entry_(int64_t{blockIdx.x} * a_.group_size + threadIdx.x % a_.group_size),
        channel_(entry_ % a_.all.norm.columns) {}

  SORUS_INLINE T parameter(const void* vector) const {
    return static_cast<const T*>(vector)[channel_];
  }

  // Calls visit(offset in an image).
  template <class Visit>
  SORUS_INLINE void for_each(const Visit& visit) const {
    const int first = threadIdx.x / a_.group_size;
    if (first >= sharers()) return;
    const int64_t start = (entry_ - channel_) * a_.pixels + channel_;
    for (int64_t pixel = first; pixel < a_.pixels; pixel += sharers()) {
      visit(start + pixel * a_.all.norm.columns);
    }
  }

  // Over the group, from the sums of each thread.
  SORUS_INLINE Pair means(Pair sums) const {
    sums = block_reduce(sums, Pair{}, add_pairs<T>);
    const T count = T(a_.pixels * a_.group_size);
    return {{sums[0] / count, sums[1] / count}};
  }

  SORUS_INLINE void leave_in_band(Pair sums) const {
    __shared__ Pair of_thread[kThreads];
    of_thread[threadIdx.x] = sums;
    __syncthreads();
    if (threadIdx.x >= a_.group_size) return;
    for (int i = 1; i < sharers(); ++i) add_to(sums, of_thread[i * a_.group_size + threadIdx.x]);
    static_cast<Pair*>(a_.all.partial)[entry_] = sums;
  }

 private:
  SORUS_INLINE int sharers() const { return kThreads / a_.group_size; }  // of one channel

  const GroupArguments& a_;
  int64_t entry_;  // counts the channels through the batch
  int64_t channel_;
};

template <class T>
void group_norm(const GroupArguments& arguments) {
  const RowArguments& a = arguments.all.norm;
  const GroupShare<T> share(arguments);
  const T* x = static_cast<const T*>(a.input);
  const auto moments_about = [&](T centre) {
    Pack<T, 2> sums{};
    share.for_each(
        [&](int64_t i) { add_to(sums, Pack<T, 2>{{x[i], (x[i] - centre) * (x[i] - centre)}}); });
    return share.means(sums);
  };
  const T mean = moments_about(0)[0];
  const T variance = moments_about(mean)[1];
  if (threadIdx.x == 0) {
    static_cast<T*>(a.mean)[blockIdx.x] = mean;
    static_cast<T*>(a.variance)[blockIdx.x] = variance;
  }
  const T scale = inverse_deviation(a, variance) * share.parameter(a.gamma);
  const T shift = share.parameter(a.beta);
  share.for_each([&](int64_t i) { static_cast<T*>(a.output)[i] = (x[i] - mean) * scale + shift; });
}

template <class T>
void group_norm_grad(const GroupArguments& arguments) {
  const RowArguments& a = arguments.all.norm;
  const GroupShare<T> share(arguments);
  const T* g = static_cast<const T*>(a.gradient);
  const T mean = static_cast<const T*>(a.mean)[blockIdx.x];
  const T scale = inverse_deviation(a, static_cast<const T*>(a.variance)[blockIdx.x]);
  const T gamma = share.parameter(a.gamma);
  const auto standard = [&](int64_t i) {
    return (static_cast<const T*>(a.input)[i] - mean) * scale;
  };
  Pack<T, 2> sums{};
  share.for_each([&](int64_t i) { add_to(sums, Pack<T, 2>{{g[i] * standard(i), g[i]}}); });
  const Pack<T, 2> means = share.means({{sums[0] * gamma, sums[1] * gamma}});
  share.for_each([&](int64_t i) {
    static_cast<T*>(a.output)[i] = (g[i] * gamma - means[1] - standard(i) * means[0]) * scale;
  });
  share.leave_in_band(sums);
}

}  // namespace sorus::cuda
