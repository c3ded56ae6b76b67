#pragma once

// One step of each recurrent cell and its gradient, written once for numbers, SIMD vectors and
// whole tensors. GPU kernels share this file.
//
// A gate has two shares: `driven`, from the input, and `own`, from the output of the step before.
// The first state is that output. `forward` updates the states and fills in what `backward` needs.
// `F` supplies `sigmoid`, `tanh`, `relu` and `keep_where_positive` for the type.

#include <cstdint>

#include "sorus/core/inline.h"

namespace sorus::math {

enum class CellKind : uint8_t { Lstm, Gru, Tanh, Relu };

template <class Cell, class T>
struct CellValues {
  T driven[Cell::kGates];
  T own[Cell::kGates];
  T state[Cell::kStates];
  T saved[Cell::kSaved];
};

template <class Cell, class T>
struct CellGradients {
  // Given: values, and the gradients of the states after the step.
  T saved[Cell::kSaved];
  T before[Cell::kStates];
  T after[Cell::kStates];
  T d_after[Cell::kStates];
  // Results. `d_before` starts as zeros, and leaves out the path through `own`.
  T d_before[Cell::kStates];
  T d_driven[Cell::kGates];
  T d_own[Cell::kGates];  // only with kSharesDiffer; otherwise it equals `d_driven`
};

struct LstmCell {
  static constexpr const char* kQualifiedName = "math::LstmCell";
  static constexpr int kGates = 4;
  static constexpr int kStates = 2;
  static constexpr int kSaved = 4;
  static constexpr bool kSharesDiffer = false;

  template <class F, class T>
  SORUS_INLINE static void forward(CellValues<LstmCell, T>& v) {
    auto& [admit, keep, candidate, emit] = v.saved;
    admit = F::sigmoid(v.driven[0] + v.own[0]);
    keep = F::sigmoid(v.driven[1] + v.own[1]);
    candidate = F::tanh(v.driven[2] + v.own[2]);
    emit = F::sigmoid(v.driven[3] + v.own[3]);
    v.state[1] = keep * v.state[1] + admit * candidate;
    v.state[0] = emit * F::tanh(v.state[1]);
  }

  template <class F, class T>
  SORUS_INLINE static void backward(CellGradients<LstmCell, T>& g) {
    const auto& [admit, keep, candidate, emit] = g.saved;
    const T squashed = F::tanh(g.after[1]);
    const T d_memory = g.d_after[1] + g.d_after[0] * emit * (1.F - squashed * squashed);
    g.d_driven[0] = d_memory * candidate * admit * (1.F - admit);
    g.d_driven[1] = d_memory * g.before[1] * keep * (1.F - keep);
    g.d_driven[2] = d_memory * admit * (1.F - candidate * candidate);
    g.d_driven[3] = g.d_after[0] * squashed * emit * (1.F - emit);
    g.d_before[1] = d_memory * keep;
  }
};

struct GruCell {
  static constexpr const char* kQualifiedName = "math::GruCell";
  static constexpr int kGates = 3;
  static constexpr int kStates = 1;
  static constexpr int kSaved = 4;
  static constexpr bool kSharesDiffer = true;

  template <class F, class T>
  SORUS_INLINE static void forward(CellValues<GruCell, T>& v) {
    auto& [reset, keep, candidate, own] = v.saved;
    reset = F::sigmoid(v.driven[0] + v.own[0]);
    keep = F::sigmoid(v.driven[1] + v.own[1]);
    own = v.own[2];
    candidate = F::tanh(v.driven[2] + reset * own);
    v.state[0] = candidate + keep * (v.state[0] - candidate);
  }

  template <class F, class T>
  SORUS_INLINE static void backward(CellGradients<GruCell, T>& g) {
    const auto& [reset, keep, candidate, own] = g.saved;
    const T d_mixed = g.d_after[0] * (1.F - keep);
    g.d_driven[2] = d_mixed * (1.F - candidate * candidate);
    g.d_own[2] = g.d_driven[2] * reset;
    g.d_own[1] = g.d_driven[1] = d_mixed * (g.before[0] - candidate) * keep;
    g.d_own[0] = g.d_driven[0] = g.d_own[2] * own * (1.F - reset);
    g.d_before[0] = g.d_after[0] * keep;
  }
};

template <bool kRectifies>
struct SimpleCell {
  static constexpr const char* kQualifiedName =
      kRectifies ? "math::SimpleCell<true>" : "math::SimpleCell<false>";
  static constexpr int kGates = 1;
  static constexpr int kStates = 1;
  static constexpr int kSaved = 1;
  static constexpr bool kSharesDiffer = false;

  template <class F, class T>
  SORUS_INLINE static void forward(CellValues<SimpleCell, T>& v) {
    const T sum = v.driven[0] + v.own[0];
    v.state[0] = v.saved[0] = kRectifies ? F::relu(sum) : F::tanh(sum);
  }

  template <class F, class T>
  SORUS_INLINE static void backward(CellGradients<SimpleCell, T>& g) {
    const T& output = g.saved[0];
    g.d_driven[0] = kRectifies ? F::keep_where_positive(g.d_after[0], output)
                               : g.d_after[0] * (1.F - output * output);
  }
};

// Returns visit(Cell()).
template <class Visit>
SORUS_INLINE auto visit_cell(CellKind kind, const Visit& visit) {
  if (kind == CellKind::Lstm) return visit(LstmCell());
  if (kind == CellKind::Gru) return visit(GruCell());
  return kind == CellKind::Tanh ? visit(SimpleCell<false>()) : visit(SimpleCell<true>());
}

}  // namespace sorus::math
