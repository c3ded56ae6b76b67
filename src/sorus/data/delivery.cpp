#include "sorus/data/delivery.h"

#include "sorus/core/error.h"
#include "sorus/cuda/runtime/gpu.h"

namespace sorus::data {
namespace {

// A smaller copy takes less time than the events that would order two streams.
constexpr size_t kLeastUploadedBytes = size_t{32} << 10;

std::optional<cuda::Upload> start(const Tensor& column, Device device) {
  if (column.nbytes() < kLeastUploadedBytes) return std::nullopt;
  try {
    return cuda::Upload(column, device);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Memory) throw;
    return std::nullopt;  // there may be room by the time that it is used
  }
}

}  // namespace

Device destination() {
  if (cuda::Gpu::all_open().empty()) return kCpu;
  const Device chosen = default_device();
  return !chosen.is_cpu() && cuda::Gpu::if_open(chosen) != nullptr ? chosen : kCpu;
}

Delivery::Delivery(const Row& row, Device device) : row_(row), device_(device) {
  for (size_t i = 0; i < row.size(); ++i) {
    const bool is_text = i < row.contents.size() && row.contents[i] != Content::Numbers;
    uploads_.push_back(is_text ? std::nullopt : start(row[i], device));
  }
}

bool Delivery::carries(const Tensors& row, Device device) const {
  return device == device_ && row[0].id() == row_[0].id();
}

Tensors Delivery::finish() const {
  Tensors delivered = row_;
  for (size_t i = 0; i < delivered.size(); ++i) {
    if (const std::optional<cuda::Upload>& upload = uploads_[i]) delivered[i] = upload->finish();
  }
  return delivered;
}

}  // namespace sorus::data
