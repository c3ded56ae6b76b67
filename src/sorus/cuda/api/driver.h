#pragma once

// From cuda.h: see Note [Our own declarations].

#include "sorus/cuda/api/declare.h"

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;

namespace sorus::cuda::api {

using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Graph = CUgraph_st*;
using GraphExec = CUgraphExec_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;
using Address = unsigned long long;

// clang-format off
#define SORUS_DRIVER_CONSTANTS(X)                                           \
  X(kSuccess, CUDA_SUCCESS, 0)                                              \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                              \
  X(kDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                  \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                   \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                   \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                       \
  X(kLaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)         \
  X(kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                         \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                           \
  X(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)     \
  X(kWarpThreads, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                        \
  X(kIsIntegrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                      \
  X(kIsMultiGpuBoard, CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD, 84)              \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)     \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)     \
  X(kHostPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                             \
  X(kHostMapped, CU_MEMHOSTALLOC_DEVICEMAP, 2)                              \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                          \
  X(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                     \
  X(kEventBlocking, CU_EVENT_BLOCKING_SYNC, 1)                              \
  X(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING, 2)

#define SORUS_DRIVER_FUNCTIONS(X)                                                          \
  X(int, cuInit, (unsigned))                                                               \
  X(int, cuDriverGetVersion, (int*))                                                       \
  X(int, cuGetErrorName, (int, const char**))                                              \
  X(int, cuGetErrorString, (int, const char**))                                            \
  X(int, cuDeviceGetCount, (int*))                                                         \
  X(int, cuDeviceGet, (int*, int))                                                         \
  X(int, cuDeviceGetName, (char*, int, int))                                               \
  X(int, cuDeviceGetAttribute, (int*, int, int))                                           \
  X(int, cuDeviceTotalMem_v2, (size_t*, int))                                              \
  X(int, cuDevicePrimaryCtxRetain, (Context*, int))                                        \
  X(int, cuCtxGetCurrent, (Context*))                                                      \
  X(int, cuCtxSetCurrent, (Context))                                                       \
  X(int, cuCtxSynchronize, ())                                                             \
  X(int, cuMemGetInfo_v2, (size_t*, size_t*))                                              \
  X(int, cuMemAlloc_v2, (Address*, size_t))                                                \
  X(int, cuMemFree_v2, (Address))                                                          \
  X(int, cuMemHostAlloc, (void**, size_t, unsigned))                                       \
  X(int, cuMemHostGetDevicePointer_v2, (Address*, void*, unsigned))                        \
  X(int, cuMemFreeHost, (void*))                                                           \
  X(int, cuMemcpyHtoDAsync_v2, (Address, const void*, size_t, Stream))                     \
  X(int, cuMemcpyDtoHAsync_v2, (void*, Address, size_t, Stream))                           \
  X(int, cuMemcpyDtoDAsync_v2, (Address, Address, size_t, Stream))                         \
  X(int, cuMemcpyPeerAsync, (Address, Context, Address, Context, size_t, Stream))          \
  X(int, cuMemsetD8Async, (Address, unsigned char, size_t, Stream))                        \
  X(int, cuStreamCreateWithPriority, (Stream*, unsigned, int))                             \
  X(int, cuStreamQuery, (Stream))                                                          \
  X(int, cuStreamSynchronize, (Stream))                                                    \
  X(int, cuStreamWaitEvent, (Stream, Event, unsigned))                                     \
  X(int, cuStreamBeginCapture_v2, (Stream, int))                                           \
  X(int, cuStreamEndCapture, (Stream, Graph*))                                             \
  X(int, cuGraphInstantiateWithFlags, (GraphExec*, Graph, unsigned long long))             \
  X(int, cuGraphDestroy, (Graph))                                                          \
  X(int, cuGraphLaunch, (GraphExec, Stream))                                               \
  X(int, cuGraphExecDestroy, (GraphExec))                                                  \
  X(int, cuEventCreate, (Event*, unsigned))                                                \
  X(int, cuEventDestroy_v2, (Event))                                                       \
  X(int, cuEventRecord, (Event, Stream))                                                   \
  X(int, cuEventQuery, (Event))                                                            \
  X(int, cuEventSynchronize, (Event))                                                      \
  X(int, cuEventElapsedTime, (float*, Event, Event))                                       \
  X(int, cuModuleLoadData, (Module*, const void*))                                         \
  X(int, cuModuleGetFunction, (Function*, Module, const char*))                            \
  X(int, cuLaunchKernel, (Function, unsigned, unsigned, unsigned, unsigned, unsigned,      \
                          unsigned, unsigned, Stream, void**, void**))
// clang-format on

SORUS_DRIVER_CONSTANTS(SORUS_API_CONSTANT)
SORUS_API_TABLE(Driver, SORUS_DRIVER_FUNCTIONS);

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
template <class T = void>
T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace sorus::cuda::api
