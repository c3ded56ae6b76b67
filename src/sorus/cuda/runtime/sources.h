#pragma once

// The text of the files that kernels include. cmake/EmbedKernels.cmake generates the definition.

#include <span>

namespace sorus::cuda {

struct SourceFile {
  const char* name;  // as an #include spells it
  const char* text;
};

std::span<const SourceFile> embedded_sources();

}  // namespace sorus::cuda
