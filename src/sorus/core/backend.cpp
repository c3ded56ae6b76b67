#include "sorus/core/backend.h"

#include <array>
#include <cstring>
#include <utility>

#include "sorus/core/allocator.h"

namespace sorus {
namespace {

constexpr Backend kHostBackend{
    .allocate = [](Device, size_t bytes) { return host_allocator().allocate(bytes); },
    .release = [](Device, void* memory, size_t bytes) { host_allocator().release(memory, bytes); },
    .copy = [](Device, void* to, Device, const void* from,
               size_t bytes) { std::memcpy(to, from, bytes); },
    .explain_shortage = [](Error error, Device, size_t) -> Error {
      return std::move(error)
          .note("This program's tensors hold ", size_text(host_allocator().stats().in_use), ".")
          .fix("use a smaller batch, or let go of tensors that are no longer needed.");
    },
};

constinit std::array<const Backend*, kDeviceTypeCount> backends{&kHostBackend, &kHostBackend};

}  // namespace

void register_backend(DeviceType type, const Backend& backend) {
  backends[static_cast<size_t>(type)] = &backend;
}

const Backend& backend_for(Device device) { return *backends[static_cast<size_t>(device.type)]; }

}  // namespace sorus
