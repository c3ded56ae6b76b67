#pragma once

// What the CPU back end runs on.

#include <optional>
#include <string>
#include <string_view>

namespace sorus::cpu {

// OMP_NUM_THREADS if it is set, or else the processors that this process may use.
int thread_count();
void set_thread_count(int count);

// "baseline", "avx2" or "avx512": the best that the processor has, capped by SORUS_CPU_ISA.
std::string_view instruction_set();

// Absent in the portable build.
std::optional<std::string> onednn_version();

}  // namespace sorus::cpu
