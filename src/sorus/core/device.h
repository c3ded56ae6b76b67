#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "sorus/core/scoped.h"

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

// The chosen device: where work runs, and where new tensors go. Until one is set, the first call
// chooses a usable GPU, or else the CPU.
Device default_device();
// Throws if the device cannot be used.
void set_default_device(Device device);

// Overrides the chosen device on this thread.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);

 private:
  Scoped<std::optional<Device>> override_;
};

}  // namespace sorus
