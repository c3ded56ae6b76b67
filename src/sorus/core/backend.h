#pragma once

#include <cstddef>
#include <optional>

#include "sorus/core/error.h"
#include "sorus/core/primitive.h"

namespace sorus {

// What the core needs from a kind of device. Its kernels are registered by primitive.
struct Backend {
  // Null if the device has no memory left.
  void* (*allocate)(Device, size_t bytes);
  void (*release)(Device, void* memory, size_t bytes);
  // At least one end is on this back end. Host memory is ready to read, or to reuse, on return.
  void (*copy)(Device to_device, void* to, Device from_device, const void* from, size_t bytes);
  // Adds to an error about `bytes` that were refused: who holds the memory, and a fix.
  Error (*explain_shortage)(Error error, Device, size_t bytes);

  // The rest may be null.

  // Runs a kernel, with whatever must surround it.
  Tensors (*run)(const Call&, Tensors (*kernel)(const Call&)) = nullptr;
  // Throws, with the reason, unless the device can be used.
  void (*open)(Device) = nullptr;
  // The device for a program that names none, if there is a usable one.
  std::optional<Device> (*preferred)() = nullptr;
};

void register_backend(DeviceType type, const Backend& backend);
const Backend& backend_for(Device device);

// The back end that copies between two devices.
inline const Backend& backend_between(Device a, Device b) {
  return backend_for(a.is_cpu() ? b : a);
}

}  // namespace sorus
