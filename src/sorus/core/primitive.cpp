#include "sorus/core/primitive.h"

#include <algorithm>

namespace sorus {
namespace {

std::vector<const Primitive*>& registry() {
  static std::vector<const Primitive*> primitives;
  return primitives;
}

void install(size_t device, const KernelTable::Row& row, KernelTable::ReadsOnHost reads) {
  row.primitive.kernels[device] = {row.run, row.supports, reads};
  if (std::ranges::count(registry(), &row.primitive) == 0) registry().push_back(&row.primitive);
}

}  // namespace

KernelTable::KernelTable(DeviceType device, std::initializer_list<Row> rows, ReadsOnHost reads) {
  for (const Row& row : rows) install(static_cast<size_t>(device), row, reads);
}

KernelTable::KernelTable(std::initializer_list<Row> rows, ReadsOnHost reads) {
  for (size_t device = 0; device < kDeviceTypeCount; ++device) {
    for (const Row& row : rows) install(device, row, reads);
  }
}

const std::vector<const Primitive*>& registered_primitives() { return registry(); }

}  // namespace sorus
