#include "sorus/cuda/selection.h"

#include "sorus/core/error.h"
#include "sorus/cuda/library.h"

namespace sorus::cuda {

Card usable_card(int index) {
  const api::Driver& cuda = driver();
  Card card{};
  if (cuda.cuInit(0) != api::kSuccess || cuda.cuDeviceGet(&card.handle, index) != api::kSuccess) {
    throw runtime_error("There is no GPU ", index, ".");
  }
  const auto attribute = [&](int which) {
    int value = 0;
    cuda.cuDeviceGetAttribute(&value, which, card.handle);
    return value;
  };
  char name[256] = {};
  cuda.cuDeviceGetName(name, sizeof name, card.handle);
  card.name = name;
  card.capability = 10 * attribute(api::kCapabilityMajor) + attribute(api::kCapabilityMinor);
  card.multiprocessors = attribute(api::kMultiprocessorCount);
  cuda.cuDeviceTotalMem_v2(&card.total_memory, card.handle);
  return card;
}

std::optional<Device> preferred_gpu() {
  try {
    usable_card(0);
    return Device{DeviceType::Gpu, 0};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace sorus::cuda
