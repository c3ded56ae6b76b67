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
        namespace any {{
        extern "C" __global__ void __launch_bounds__(256) planted(float* x) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          {body}
        }}
        }}"""
    function = make(
        "cuModuleGetFunction", make("cuModuleLoadData", compile_image(source)), b"planted"
    )

    def launch(x, blocks=1, threads=64, stream=0):
        value = c_void_p(x)
        parameters = (c_void_p * 1)(ctypes.addressof(value))
        call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, None)

    return launch


# For each dtype: cudaDataType, cublasComputeType_t, the scale's dtype, and cudnnDataType_t.
TYPES = {
    "float16": (2, 68, "float32", 2),
    "float32": (0, 68, "float32", 0),
    "float64": (1, 70, "float64", 1),
    "complex64": (4, 68, "complex64", None),
}
COMPUTE_TF32 = 77


def matmul(a, b, bias=None, *, compute=None, padding=0, shift=0, alignment=256, workspace=4096):
    """Return a @ b + bias for batches of matrices, as the column-major product of b and a.

    The leading dimension of `b` is stated `padding` too long, and it lies `shift` elements into its
    allocation while `alignment` is promised. An algorithm is chosen for 4096 bytes of workspace.
    """
    kind, usual_compute, scale, _ = TYPES[a.dtype.name]
    shape = (*a.shape[:2], b.shape[2])

    def put(owner, handle, attribute, value):
        call(f"cublasLt{owner}SetAttribute", handle, attribute, np.array(value), value.nbytes)

    def layout(batch, rows, columns, padding=0):
        made = make("cublasLtMatrixLayoutCreate", kind, columns, rows, columns + padding)
        put("MatrixLayout", made, 5, np.int32(batch))  # BATCH_COUNT
        put("MatrixLayout", made, 6, np.int64(rows * columns))  # STRIDED_BATCH_OFFSET
        return made

    handle, preference = make("cublasLtCreate"), make("cublasLtMatmulPreferenceCreate")
    description = make("cublasLtMatmulDescCreate", compute or usual_compute, TYPES[scale][0])
    if bias is not None:
        put("MatmulDesc", description, 7, np.uint32(4))  # EPILOGUE is BIAS
        put("MatmulDesc", description, 8, np.uint64(upload(bias)))  # BIAS_POINTER
    put("MatmulPreference", preference, 1, np.uint64(4096))  # MAX_WORKSPACE_BYTES
    put("MatmulPreference", preference, 5, np.uint32(alignment))  # MIN_ALIGNMENT_A_BYTES
    left, right, result = layout(*b.shape, padding), layout(*a.shape), layout(*shape)
    found, count = np.zeros(96, np.uint8), np.zeros(1, np.int32)
    problem = (handle, description, left, right, result, result)
    call("cublasLtMatmulAlgoGetHeuristic", *problem, preference, 1, found, count)
    first = upload(np.append(np.zeros(shift, b.dtype), b)) + shift * b.itemsize
    out = upload(np.ones(shape, a.dtype))
    operands = (np.ones(1, scale), first, left, upload(a), right, np.zeros(1, scale), out, result)
    scratch = (allocate(workspace), workspace)
    call("cublasLtMatmul", handle, description, *operands, out, result, found, *scratch, 0)
    return download(out, shape, a.dtype)


# Values of cudnnBackendAttributeType_t, with the dtypes that hold them.
HANDLE, DATA_TYPE, INT64, FLOAT = (0, np.uint64), (1, np.int32), (3, np.int64), (4, np.float32)
POINTER, CONVOLUTION_MODE, HEURISTIC_MODE = (6, np.uint64), (7, np.int32), (8, np.int32)
NOTE, DESCRIPTOR = (11, np.int32), (15, np.uint64)
TENSOR_CORE, DOWN_CONVERTS, NARROW_SUMS, FFT, NONDETERMINISTIC = range(5)
# For the tensor that is computed: the operation's kind, and its first attribute.
OPERATIONS = {"y": (10, 700), "x": (12, 706), "w": (11, 712)}


def empty_descriptor(kind):
    handle = c_void_p()
    call("cudnnBackendCreateDescriptor", kind, byref(handle))
    return handle.value


def descriptor(kind, attributes):
    """Return a finalized descriptor, or None if cuDNN refuses it."""
    made = empty_descriptor(kind)
    for name, ((code, dtype), value) in attributes.items():
        values = np.array(value, dtype)
        call("cudnnBackendSetAttribute", made, name, code, values.size, values)
    return None if status_of("cudnnBackendFinalize", made) else made


def attribute(owner, name, kind, room):
    values, count = np.array(room, kind[1]), np.zeros(1, np.int64)
    call("cudnnBackendGetAttribute", owner, name, kind[0], values.size, count, values)
    return values[: count[0]].tolist()


def convolve(result, x, w, y, *, stride=1, padding=0, avoid=range(5), short=0, alignment=16):
    """Return "x", "w" or "y" from the other two, by the first engine with no note in `avoid`.

    The workspace is `short` bytes smaller than the plan asks.
    """
    arrays, axes = {"w": w, "x": x, "y": y}, x.ndim - 2

    def tensor(uid, array):
        strides = [step // array.itemsize for step in array.strides]
        fields = {900: alignment, 902: array.shape, 903: strides, 906: uid}
        typed = {name: (INT64, value) for name, value in fields.items()}
        return DESCRIPTOR, descriptor(17, typed | {901: (DATA_TYPE, TYPES[array.dtype.name][3])})

    sizes = {102: [1] * axes, 103: [stride] * axes, 104: [padding] * axes, 105: [padding] * axes}
    window = {100: (DATA_TYPE, int(x.dtype == np.float64)), 101: (CONVOLUTION_MODE, 1)}
    window |= {name: (INT64, value) for name, value in (sizes | {106: axes}).items()}
    kind, first = OPERATIONS[result]
    parts = [(FLOAT, 1), (FLOAT, 0), (DESCRIPTOR, descriptor(1, window))]
    parts += [tensor(uid, array) for uid, array in enumerate(arrays.values())]
    operation = descriptor(kind, dict(enumerate(parts, first)))
    handle = make("cudnnCreate")
    graph = descriptor(15, {800: (HANDLE, handle), 801: (DESCRIPTOR, operation)})
    heuristics = descriptor(4, {200: (HEURISTIC_MODE, 3), 201: (DESCRIPTOR, graph)})
    for config in attribute(heuristics, 202, DESCRIPTOR, [empty_descriptor(3) for _ in range(9)]):
        (engine,) = attribute(config, 300, DESCRIPTOR, [empty_descriptor(2)])
        plan = descriptor(5, {400: (HANDLE, handle), 401: (DESCRIPTOR, config)})
        if plan and not set(attribute(engine, 1303, NOTE, [0] * 9)) & set(avoid):
            break
    else:
        raise LookupError("no engine")
    workspace = allocate(attribute(plan, 402, INT64, [0])[0] - short)
    data = {name: upload(array.ravel("K")) for name, array in arrays.items()}
    pack = {1000: (INT64, [0, 1, 2]), 1001: (POINTER, [*data.values()]), 1003: (POINTER, workspace)}
    call("cudnnBackendExecute", handle, plan, descriptor(16, pack))
    like = arrays[result]
    flat = download(data[result], like.size, like.dtype)
    return np.lib.stride_tricks.as_strided(flat, like.shape, like.strides)
