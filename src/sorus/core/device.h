#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace sorus {

enum class DeviceType : uint8_t { Cpu, Gpu };
inline constexpr size_t kDeviceTypeCount = 2;

struct Device {
  DeviceType type = DeviceType::Cpu;
  uint8_t index = 0;

  bool is_cpu() const { return type == DeviceType::Cpu; }
  bool operator==(const Device&) const = default;
};

inline constexpr Device kCpu{};

// "CPU", "GPU:0".
std::string to_text(Device device);

// How a kind of device manages memory. Its kernels are registered by primitive.
struct Backend {
  // Null if the device has no memory left.
  void* (*allocate)(Device, size_t bytes);
  void (*release)(Device, void* memory, size_t bytes);
  // At least one end is on this back end. Host memory is ready to read when it returns.
  void (*copy)(Device to_device, void* to, Device from_device, const void* from, size_t bytes);
};

void register_backend(DeviceType type, const Backend& backend);
// Throws if this build has no back end for the device.
const Backend& backend_for(Device device);

// Where new tensors go unless told otherwise.
Device default_device();
void set_default_device(Device device);

}  // namespace sorus
