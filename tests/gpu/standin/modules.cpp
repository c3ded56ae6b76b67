// Loading NVRTC's images, and launching their kernels.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>

#include "execution.h"
#include "scratch.h"

struct CUmod_st {
  CUcontext context;
  void* library;
  std::span<const char> memory;
  size_t shared_size = 0;
};

struct CUfunc_st {
  CUmodule module;
  std::string name;
  const standin::Kernel* kernel;
};

namespace standin {
namespace {

Handles<CUmod_st> modules("module");
Handles<CUfunc_st> functions("kernel");

// A cubin runs on later cards of its own generation, and PTX on every later card.
CUresult check_image(const ImageHeader& image, Version card) {
  Version driver = version("DRIVER_CUDA");
  if (image.is_ptx) {
    if (image.toolkit > driver) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    return image.architecture <= card ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
  }
  if (image.toolkit.major > driver.major) return CUDA_ERROR_INVALID_IMAGE;
  bool fits = image.architecture.major == card.major && image.architecture <= card;
  return fits ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUmod_st load_module(std::string_view object) {
  Scratch scratch;
  CUmod_st module{current_context(), dlopen(scratch.write("kernels.so", object).c_str(), RTLD_NOW)};
  REQUIRE(module.library, "the host cannot load the kernels: %s", dlerror());
  link_map* map = nullptr;
  dlinfo(module.library, RTLD_DI_LINKMAP, &map);
  auto* base = reinterpret_cast<const char*>(map->l_addr);
  auto* header = reinterpret_cast<const Elf64_Ehdr*>(base);
  for (const Elf64_Phdr& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(base + header->e_phoff), header->e_phnum)) {
    if (segment.p_type == PT_LOAD) module.memory = {base, segment.p_vaddr + segment.p_memsz};
    if (segment.p_type == PT_TLS) module.shared_size = segment.p_memsz;
  }
  REQUIRE(module.shared_size <= kMaxSharedSize,
          "a kernel has %zu bytes of static shared memory, and the limit is %zu.",
          module.shared_size, kMaxSharedSize);
  return module;
}

void check_dimensions(const Launch& launch) {
  auto [grid, block] = std::pair(launch.grid, launch.block);
  REQUIRE(grid.volume() > 0 && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535,
          "the grid (%u, %u, %u) is empty or too large.", grid.x, grid.y, grid.z);
  unsigned limit = std::min(kMaxThreads, launch.kernel->max_threads);
  REQUIRE(block.volume() > 0 && block.volume() <= limit && block.z <= 64,
          "the block (%u, %u, %u) is empty, or over the kernel's bound of %u threads.", block.x,
          block.y, block.z, limit);
}

void copy_parameters(Launch& launch, void** values) {
  for (const Kernel::Parameter* it = launch.kernel->parameters; it->size != 0; ++it) {
    REQUIRE(values && *values, "a parameter is missing from kernelParams.");
    size_t offset = (launch.parameters.size() + it->alignment - 1) / it->alignment * it->alignment;
    launch.offsets.push_back(offset);
    launch.parameters.resize(offset);
    launch.parameters.append(static_cast<const char*>(*values++), it->size);
  }
  REQUIRE(launch.parameters.size() <= kMaxParameterSize,
          "the parameters take %zu bytes, and the limit is %zu.", launch.parameters.size(),
          kMaxParameterSize);
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER_DRIVER();
  REQUIRE(image, "the image is null.");
  auto* bytes = static_cast<const char*>(image);
  if (strcmp(bytes, ImageHeader::kMagic) != 0) return CUDA_ERROR_INVALID_IMAGE;
  ImageHeader header;
  memcpy(&header, bytes, sizeof header);
  std::string_view object(bytes + sizeof header, header.size);
  if (std::hash<std::string_view>()(object) != header.hash) return CUDA_ERROR_INVALID_IMAGE;
  if (CUresult status = check_image(header, current_context()->capability)) return status;
  out(module) = modules.add(load_module(object));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER_DRIVER();
  call.kernel = name;
  REQUIRE(modules[module].context == current_context(), "the module is of another context.");
  void* kernel = dlsym(module->library, ("standin_kernel_" + call.kernel).c_str());
  if (!kernel) return CUDA_ERROR_NOT_FOUND;
  out(function) = functions.add({module, name, static_cast<const Kernel*>(kernel)});
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_shared_size, CUstream handle, void** parameters,
                        void** extra) {
  ENTER_DRIVER();
  call.kernel = functions[function].name;
  call.stream = handle;
  std::string name = "kernel " + function->name;
  subject = name.c_str();
  const CUmod_st& module = *function->module;
  CUstream stream = resolve_stream(handle);
  REQUIRE(module.context == current_context() && module.context == context_of(stream),
          "it is loaded on card %d, but card %d is current and the stream is of card %d.",
          module.context->ordinal, current_context()->ordinal, context_of(stream)->ordinal);
  REQUIRE(dynamic_shared_size == 0 && !extra,
          "the stand-in has no dynamic shared memory, and takes parameters from kernelParams.");
  Launch launch{module.context,     function->kernel,         module.memory,
                module.shared_size, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}};
  check_dimensions(launch);
  copy_parameters(launch, parameters);
  enqueue(stream, name, [launch = std::move(launch)] { run(launch); });
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
