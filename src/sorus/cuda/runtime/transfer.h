#pragma once

// Copies to, from and between GPUs.

#include "sorus/core/tensor.h"

namespace sorus::cuda {

// See Backend::copy. Only a copy to the host waits for the card.
void copy_memory(Device to_device, void* to, Device from_device, const void* from, size_t bytes);

// A dense host tensor on its way to a GPU, on the copy stream. The copy starts after the work that
// is queued now, and runs beside the work that is queued next.
class Upload {
 public:
  Upload(const Tensor& host, Device device);
  // Makes this thread's stream wait for the copy stream, so call it before starting later uploads.
  Tensor finish() const;

 private:
  Tensor result_;
};

}  // namespace sorus::cuda
