#pragma once

// Taking the GIL safely on a thread that may outlive the interpreter.

#include <chrono>
#include <thread>

#include "bindings/convert.h"

namespace sorus::python {

[[noreturn]] inline void park() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// While Python shuts down, it ends any thread that wants the GIL by unwinding its stack, which
// would release objects without the GIL. Python's C functions throw nothing else.
template <class Call>
auto park_at_shutdown(Call call) {
  try {
    return call();
  } catch (...) {
    park();
  }
}

class Gil {
 public:
  Gil() {
    if (!nb::is_alive()) park();
    state_ = park_at_shutdown(PyGILState_Ensure);
  }
  ~Gil() { PyGILState_Release(state_); }
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;

 private:
  PyGILState_STATE state_;
};

}  // namespace sorus::python
