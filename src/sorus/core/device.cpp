#include "sorus/core/device.h"

#include <array>
#include <atomic>
#include <cstring>

#include "sorus/core/allocator.h"
#include "sorus/core/error.h"

namespace sorus {
namespace {

constexpr Backend kHostBackend{
    .allocate = [](Device, size_t bytes) { return host_allocator().allocate(bytes); },
    .release = [](Device, void* memory, size_t bytes) { host_allocator().release(memory, bytes); },
    .copy = [](Device, void* to, Device, const void* from,
               size_t bytes) { std::memcpy(to, from, bytes); },
};

constinit std::array<const Backend*, kDeviceTypeCount> backends{&kHostBackend};
constinit std::atomic<Device> chosen_device{kCpu};

}  // namespace

std::string to_text(Device device) { return device.is_cpu() ? "CPU" : cat("GPU:", device.index); }

void register_backend(DeviceType type, const Backend& backend) {
  backends[static_cast<size_t>(type)] = &backend;
}

const Backend& backend_for(Device device) {
  const Backend* backend = backends[static_cast<size_t>(device.type)];
  if (backend == nullptr) {
    throw runtime_error("A GPU was requested, but this build of Sorus has no GPU support.")
        .fix(
            "choose the CPU with mindspore.set_device(\"CPU\") or "
            "set_context(device_target=\"CPU\").");
  }
  return *backend;
}

Device default_device() { return chosen_device; }

void set_default_device(Device device) {
  backend_for(device);
  chosen_device = device;
}

}  // namespace sorus
