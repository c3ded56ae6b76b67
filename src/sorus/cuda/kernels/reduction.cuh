#pragma once

// The kernel of Note [Runs, teams and splits]. What it computes is up to a reducer, which has:
//
//   Element, kInputs              what it reads
//   State, identity(), combine()  what it keeps for some terms, and how two of those merge
//   add(state, term, output)      takes a run's next term
//   Result, finish(state, output) what is stored for an output

#include "sorus/cuda/kernels/reduction.h"
#include "sorus/cuda/kernels/teams.cuh"

namespace sorus::cuda {

template <class T>
struct Term {
  T value;
  T second_value;    // with two inputs
  int earlier;       // terms of this run: a constant, once the loops are unrolled
  int64_t position;  // on a single reduced axis; it rises within a run
};

// Each load is of kWidth elements, and a thread works for kOutputs. If both are above 1, they are
// equal: a pack then holds one term each for neighbouring outputs, instead of several for one.
template <class Reducer, int kWidth, int kOutputs>
class ReducingThread {
 public:
  SORUS_INLINE ReducingThread(const ReductionArguments& arguments, const Reducer& reducer)
      : arguments_(arguments), reducer_(reducer) {
    const int thread = threadIdx.x;
    const int slab = thread >> (arguments.spacing_bits + arguments.team_bits);
    member_ = (thread >> arguments.spacing_bits) & (team_size() - 1);
    team_ = slab * spacing() + (thread & (spacing() - 1));
  }

  SORUS_INLINE void run() const {
    States states = within_team(fold_runs());
    if (gridDim.y > 1) {
      if (member_ == 0) *partial(blockIdx.y) = states;
      if (!is_last_block(arguments_.counters + blockIdx.x, gridDim.y)) return;
      states = within_team(fold_partials());
    }
    if (member_ == 0) finish(states);
  }

 private:
  using T = typename Reducer::Element;
  using State = typename Reducer::State;
  static_assert(sizeof(State) <= kMostStateBytes);

  static constexpr int kAcross = kOutputs > 1 ? kWidth : 1;  // outputs in a pack
  static constexpr int kAlong = kWidth / kAcross;            // terms in a pack, for each of them
  static constexpr int kGroups = kOutputs / kAcross;         // of outputs that are loaded apart
  static constexpr int kInputs = Reducer::kInputs;
  static constexpr int kSteps = steps_per_run(sizeof(T) * kWidth, kGroups* kInputs);
  // A thread has too few predicates to guard many loads at once: a short run then repeats its last.
  static constexpr bool kSkipsLoads = kSteps <= 4;

  struct States {
    State of[kOutputs];
  };

  SORUS_INLINE static States identities() {
    States states;
    SORUS_UNROLL
    for (State& state : states.of) state = Reducer::identity();
    return states;
  }

  SORUS_INLINE static States combined(States a, const States& b) {
    SORUS_UNROLL
    for (int i = 0; i < kOutputs; ++i) a.of[i] = Reducer::combine(a.of[i], b.of[i]);
    return a;
  }

  SORUS_INLINE int team_size() const { return 1 << arguments_.team_bits; }
  SORUS_INLINE int spacing() const { return 1 << arguments_.spacing_bits; }
  SORUS_INLINE int teams() const { return kThreads >> arguments_.team_bits; }

  // It may lie past the last output.
  SORUS_INLINE int64_t first_output(int group) const {
    return ((int64_t{blockIdx.x} * kGroups + group) * teams() + team_) * kAcross;
  }
  SORUS_INLINE int64_t output_to_read(int group) const {
    return min(first_output(group), arguments_.outputs - kAcross);
  }
  SORUS_INLINE const T* input(int which) const {
    return static_cast<const T*>(arguments_.inputs[which]);
  }
  SORUS_INLINE States* partial(int split) const {
    const int64_t block = int64_t{blockIdx.x} * gridDim.y + split;
    return static_cast<States*>(arguments_.partials) + block * teams() + team_;
  }

  SORUS_INLINE States fold_runs() const {
    States states = identities();
    if (first_output(0) >= arguments_.outputs) return states;
    int64_t origins[kGroups];
    SORUS_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      origins[group] = arguments_.kept.locate(output_to_read(group)).offset;
    }
    const int first_run = blockIdx.y * team_size() + member_;
    SORUS_KEEP_LOOP
    for (int64_t run = first_run; run < arguments_.runs; run += gridDim.y * team_size()) {
      states = combined(states, fold_run(origins, run));
    }
    if constexpr (kAlong > 1) {
      if (first_run == 0) states.of[0] = with_leftovers(states.of[0], origins[0]);
    }
    return states;
  }

  SORUS_INLINE States fold_run(const int64_t (&origins)[kGroups], int64_t run) const {
    const auto start = arguments_.run_starts.locate(run, arguments_.stepped_axis);
    const int steps = arguments_.steps + (start.coordinate < arguments_.longer_runs);

    // Every load is issued before any is used.
    Pack<T, kWidth> packs[kSteps][kGroups][kInputs] = {};
    SORUS_UNROLL
    for (int i = 0; i < kGroups * kInputs; ++i) {
      const T* first = input(i % kInputs) + origins[i / kInputs] + start.offset;
      SORUS_UNROLL
      for (int step = 0; step < kSteps; ++step) {
        if (kSkipsLoads && step > 0 && step >= steps) continue;
        const uint32_t taken = kSkipsLoads ? step : min(uint32_t(step), uint32_t(steps - 1));
        const char* address = reinterpret_cast<const char*>(first) + taken * arguments_.step_bytes;
        packs[step][i / kInputs][i % kInputs] = load<kWidth>(reinterpret_cast<const T*>(address));
      }
    }

    States states = identities();
    SORUS_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      if (step > 0 && step >= steps) continue;
      const int64_t position = start.coordinate * kAlong + step * arguments_.step_length;
      SORUS_UNROLL
      for (int i = 0; i < kGroups * kWidth; ++i) {
        const int group = i / kWidth;
        const int lane = i % kWidth;
        const Term<T> term{packs[step][group][0][lane], packs[step][group][kInputs - 1][lane],
                           step * kAlong + lane % kAlong, position + lane % kAlong};
        State& state = states.of[i / kAlong];
        state = reducer_.add(state, term, output_to_read(group) + lane / kAlong);
      }
    }
    return states;
  }

  SORUS_INLINE State with_leftovers(State state, int64_t origin) const {
    SORUS_KEEP_LOOP
    for (int i = 0; i < arguments_.leftovers; ++i) {
      const int64_t position = arguments_.leftover_start + i;
      const Term<T> term{input(0)[origin + position], input(kInputs - 1)[origin + position], 0,
                         position};
      state = Reducer::combine(state, reducer_.add(Reducer::identity(), term, first_output(0)));
    }
    return state;
  }

  // The other blocks have finished and this one works alone, so it too keeps loads in flight.
  SORUS_INLINE States fold_partials() const {
    constexpr int kBatch = steps_per_run(sizeof(States), 1);
    const int splits = gridDim.y;
    States states = identities();
    SORUS_KEEP_LOOP
    for (int first = member_; first < splits; first += kBatch * team_size()) {
      States batch[kBatch];
      SORUS_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        const int split = first + i * team_size();
        batch[i] = split < splits ? load_fresh(partial(split)) : identities();
      }
      SORUS_UNROLL
      for (int i = 1; i < kBatch; ++i) batch[0] = combined(batch[0], batch[i]);
      states = combined(states, batch[0]);
    }
    return states;
  }

  SORUS_INLINE States within_team(States states) const {
    if (team_size() == 1) return states;
    const auto combine = [](const State& a, const State& b) { return Reducer::combine(a, b); };
    SORUS_UNROLL
    for (State& state : states.of)
      state = spaced_team_reduce(state, team_size(), spacing(), combine);
    return states;
  }

  SORUS_INLINE void finish(const States& states) const {
    using Result = typename Reducer::Result;
    SORUS_UNROLL
    for (int group = 0; group < kGroups; ++group) {
      const int64_t output = first_output(group);
      if (output >= arguments_.outputs) continue;
      Pack<Result, kAcross> results;
      SORUS_UNROLL
      for (int lane = 0; lane < kAcross; ++lane) {
        results[lane] = reducer_.finish(states.of[group * kAcross + lane], output + lane);
      }
      store(static_cast<Result*>(arguments_.output) + output, results);
    }
  }

  const ReductionArguments& arguments_;
  const Reducer& reducer_;
  int team_;  // within the block
  int member_;
};

template <int kWidth, int kOutputs, class Reducer>
SORUS_INLINE void run_reduction(const ReductionArguments& arguments, const Reducer& reducer) {
  ReducingThread<Reducer, kWidth, kOutputs>(arguments, reducer).run();
}

}  // namespace sorus::cuda
