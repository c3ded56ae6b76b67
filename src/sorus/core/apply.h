#pragma once

#include <initializer_list>

#include "sorus/core/primitive.h"
#include "sorus/core/scoped.h"

namespace sorus {

// The one way to run a primitive: its shape rule, then this thread's modes from the innermost out,
// then a kernel.
Tensors apply(const Primitive& primitive, TensorSpan inputs, Attributes attributes = {});

// The same, for the usual primitive with one output.
Tensor apply_one(const Primitive& primitive, std::initializer_list<Tensor> inputs,
                 Attributes attributes = {});
Tensor apply_one(const Primitive& primitive, TensorSpan inputs, Attributes attributes = {});

// How a tensor reaches the host's own code: as one number, or as memory to read and write.
enum class Exposure : uint8_t { Value, Memory };

// Sees every call made on its thread while a `ModeScope` holds it. Differentiation is a mode, and
// so is anything else that records, checks or transforms a program. With no mode active, `apply`
// pays one comparison for the feature.
class Mode {
 public:
  Mode() = default;
  virtual ~Mode() = default;
  Mode(const Mode&) = delete;
  Mode& operator=(const Mode&) = delete;

  // Returns the call's outputs, usually from `forward`. Operators used in here are seen by the
  // outer modes only, unless this mode opens a scope for itself again.
  virtual Tensors intercept(const Call& call) = 0;
  // Learns that the program is about to look at a tensor outside any call.
  virtual void notice(const Tensor&, Exposure) {}
};

bool has_modes();
// Lets each of this thread's modes `notice`.
void announce(const Tensor& x, Exposure exposure);

// If not, the call goes to the primitive's decomposition.
bool has_kernel(const Call& call);

// Passes a call on to the next mode out, or to its kernel.
Tensors forward(const Call& call);

// Runs a call's kernel at once, or its decomposition, whose steps the modes see.
Tensors execute(const Call& call);

class ModeScope {
 public:
  explicit ModeScope(Mode& mode);
  ~ModeScope();
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;

 private:
  friend Tensors forward(const Call& call);
  friend void announce(const Tensor& x, Exposure exposure);

  Mode& mode_;
  const ModeScope* outer_;
};

}  // namespace sorus
