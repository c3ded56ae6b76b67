#pragma once

// Compiling a program for a card, with NVRTC.

#include <string>

namespace sorus::cuda {

struct Compiled {
  std::string image;  // machine code, or PTX for a card that is newer than NVRTC
  std::string log;
};

// With `reports_resources`, the log gives each kernel's registers, stack frame and spills.
Compiled compile(const std::string& program, int capability, bool reports_resources = false);

// Everything that decides the result of `compile`: the compiler, its options and all sources.
std::string compilation_key(const std::string& program, int capability);

}  // namespace sorus::cuda
