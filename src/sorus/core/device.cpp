#include "sorus/core/device.h"

#include <atomic>

#include "sorus/core/backend.h"

namespace sorus {
namespace {

constinit std::atomic<bool> is_chosen{false};
constinit std::atomic<Device> chosen_device{kCpu};
constinit thread_local std::optional<Device> override_here;

// No lock: choosing may call the host, whose own lock another thread may hold while it waits for
// ours. Threads that race choose alike.
void choose_device() {
  const Backend& gpu = backend_for({DeviceType::Gpu});
  const Device device = gpu.preferred ? gpu.preferred().value_or(kCpu) : kCpu;
  if (is_chosen) return;
  chosen_device = device;
  is_chosen = true;
}

}  // namespace

std::string to_text(Device device) { return device.is_cpu() ? "CPU" : cat("GPU:", device.index); }

Device default_device() {
  if (override_here) return *override_here;
  if (!is_chosen) choose_device();
  return chosen_device;
}

void set_default_device(Device device) {
  if (const auto open = backend_for(device).open) open(device);
  chosen_device = device;
  is_chosen = true;
}

DeviceScope::DeviceScope(Device device) : override_(override_here, device) {}

}  // namespace sorus
