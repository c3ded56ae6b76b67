// The most float32 arithmetic that this machine can do, on 1, 2, 4, ... threads: multiply-adds on
// its widest vectors, which never leave the registers.
//
//   c++ -O2 -march=native -ffp-contract=fast -fopenmp benchmarks/peak.cpp -o peak && ./peak

#include <omp.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
// Enough independent chains to keep every unit busy, and few enough for the registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kChains = 24;
#else
constexpr int kChains = 12;
#endif
constexpr int kRounds = 10'000'000;

using Vector = float __attribute__((vector_size(4 * kLanes)));

// Volatile, so that the compiler can neither foresee nor drop the work.
volatile float source = 0.5F;
thread_local volatile float sink;

void multiply_and_add() {
  const Vector factor = Vector{} + source;
  Vector chains[kChains];
#pragma GCC unroll 24
  for (Vector& chain : chains) chain = Vector{} + source;
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 24
    for (Vector& chain : chains) chain = chain * factor + factor;
  }
#pragma GCC unroll 24
  for (const Vector& chain : chains) {
    for (int lane = 0; lane < kLanes; ++lane) sink = chain[lane];
  }
}

double gigaflops(int threads) {
  const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads)
  multiply_and_add();
  return 2e-9 * threads * kRounds * kChains * kLanes / (omp_get_wtime() - start);
}

}  // namespace

int main() {
  std::printf("GFLOP/s with vectors of %d floats\nthreads   median     best\n", kLanes);
  const int most = omp_get_max_threads();
  for (int doubled = 1; doubled < 2 * most; doubled *= 2) {
    const int threads = std::min(doubled, most);
    std::array<double, 21> rates{};
    for (double& rate : rates) rate = gigaflops(threads);
    std::sort(rates.begin(), rates.end());
    std::printf("%7d %8.1f %8.1f\n", threads, rates[rates.size() / 2], rates.back());
  }
}
