// Asynchronous copies and fills.
#include <cstring>

#include "driver.h"

namespace standin {
namespace {

char* address(CUdeviceptr pointer) { return reinterpret_cast<char*>(pointer); }

void check_device_side(CUcontext context, CUdeviceptr pointer, size_t size, const char* what) {
  if (size > 0) check_extent(context, address(pointer), size, what);
}

// Returns whether the memory is pinned.
bool check_host_side(const void* pointer, size_t size, const char* what) {
  Residence residence = residence_of(pointer);
  REQUIRE(size == 0 || (pointer && residence != Residence::device), "%s %p is no host memory.",
          what, pointer);
  if (residence == Residence::pinned) check_extent(nullptr, pointer, size, what);
  return residence == Residence::pinned;
}

CUresult enqueue_transfer(Call& call, CUstream stream, size_t size, std::function<void()> work) {
  call.stream = stream;
  call.size = size;
  CUstream queue = resolve_stream(stream);
  if (size > 0) enqueue(queue, subject, std::move(work));
  return CUDA_SUCCESS;
}

CUresult copy_on_device(Call& call, CUdeviceptr to, CUdeviceptr from, size_t size,
                        CUstream stream) {
  REQUIRE(to + size <= from || from + size <= to, "the source and the destination overlap.");
  return enqueue_transfer(call, stream, size, [=] {
    open_memory(nullptr, address(from), size, "the source");
    open_memory(nullptr, address(to), size, "the destination");
    memcpy(address(to), address(from), size);
  });
}

}  // namespace

extern "C" {

// Pageable memory is staged before the call returns. Pinned memory is read when the copy runs.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  ENTER_DRIVER();
  check_device_side(nullptr, to, size, "the destination");
  bool pinned = check_host_side(from, size, "the source");
  std::string staged(static_cast<const char*>(from), pinned ? 0 : size);
  return enqueue_transfer(call, stream, size, [=, staged = std::move(staged)] {
    if (pinned) check_extent(nullptr, from, size, "the source");
    open_memory(nullptr, address(to), size, "the destination");
    memcpy(address(to), pinned ? from : staged.data(), size);
  });
}

// A copy to pageable memory only "might be synchronous", so here it is not.
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  ENTER_DRIVER();
  check_device_side(nullptr, from, size, "the source");
  bool pinned = check_host_side(to, size, "the destination");
  return enqueue_transfer(call, stream, size, [=] {
    if (pinned) check_extent(nullptr, to, size, "the destination");
    open_memory(nullptr, address(from), size, "the source");
    memcpy(to, address(from), size);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  ENTER_DRIVER();
  check_device_side(nullptr, from, size, "the source");
  check_device_side(nullptr, to, size, "the destination");
  return copy_on_device(call, to, from, size, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream) {
  ENTER_DRIVER();
  check_device_side(checked_context(from_context), from, size, "the source");
  check_device_side(checked_context(to_context), to, size, "the destination");
  return copy_on_device(call, to, from, size, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  ENTER_DRIVER();
  check_device_side(context_of(resolve_stream(stream)), to, size, "the destination");
  return enqueue_transfer(call, stream, size, [=] {
    open_memory(nullptr, address(to), size, "the destination");
    memset(address(to), value, size);
  });
}

}  // extern "C"
}  // namespace standin
