"""NVIDIA's interfaces through ctypes, for programs that test the stand-in without Sorus."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p

import numpy as np
import standin

library = standin.library()


def status_of(function, *arguments):
    """Call a function. Integers are passed in 64 bits, and arrays by address."""

    def convert(value):
        if isinstance(value, np.ndarray):
            return c_void_p(value.ctypes.data)
        return ctypes.c_int64(value) if isinstance(value, int) else value

    return getattr(library, function)(*map(convert, arguments))


def call(function, *arguments):
    status = status_of(function, *arguments)
    assert status == 0, f"{function} returned {status}"


def make(function, *arguments):
    """Call a function whose first parameter receives a handle, and return that."""
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle.value


def use_card(ordinal=0):
    call("cuInit", 0)
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", ordinal))


def new_stream(blocking=False):
    return make("cuStreamCreateWithPriority", int(not blocking), 0)


def allocate(size):
    return make("cuMemAlloc_v2", size)


def view(address, count):
    return np.ctypeslib.as_array((ctypes.c_float * count).from_address(address))


def pinned(count):
    return view(make("cuMemHostAlloc", 4 * count, 3), count)


def upload(array, stream=0):
    address = allocate(array.nbytes)
    call("cuMemcpyHtoDAsync_v2", address, np.ascontiguousarray(array), array.nbytes, stream)
    return address


def download(address, shape, dtype=np.float32, stream=0):
    array = np.zeros(shape, dtype)
    call("cuMemcpyDtoHAsync_v2", array, address, array.nbytes, stream)
    call("cuStreamSynchronize", stream)
    return array


def compile_image(source, architecture="sm_86"):
    program = make("nvrtcCreateProgram", source.encode(), b"program.cu", 0, None, None)
    options = (c_char_p * 2)(b"-std=c++20", f"-arch={architecture}".encode())

    def result(name):
        size = c_size_t()
        call(f"nvrtcGet{name}Size", program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        call(f"nvrtcGet{name}", program, buffer)
        return buffer

    failed = status_of("nvrtcCompileProgram", program, len(options), options)
    assert not failed, result("ProgramLog").value.decode()
    return result("PTX" if architecture.startswith("compute") else "CUBIN")


def kernel(body):
    """Return a function that launches `body`, which sees `float* x` and its global index `i`."""
    source = f"""
        extern "C" __global__ void __launch_bounds__(256) planted(float* x) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          {body}
        }}"""
    function = make(
        "cuModuleGetFunction", make("cuModuleLoadData", compile_image(source)), b"planted"
    )

    def launch(x, blocks=1, threads=64, stream=0):
        value = c_void_p(x)
        parameters = (c_void_p * 1)(ctypes.addressof(value))
        call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, None)

    return launch
