"""Our descriptors, given to the real cuBLASLt and cuDNN without a card: see deviceless.cpp."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import standin

# Multiprocessors, shared memory for one block, and threads and blocks on one multiprocessor.
CARDS = {
    "7.5": (40, 65536, 1024, 16),
    "8.0": (108, 166912, 2048, 32),
    "9.0": (132, 232448, 2048, 32),
    "12.0": (170, 101376, 1536, 24),
}


def description_of(capability):
    multiprocessors, shared_memory, threads, blocks = CARDS[capability]
    return {
        "deviceName": "Described GPU",
        "deviceVer": round(100 * float(capability)),
        "driverVer": 13000,
        "multiProcessorCount": multiprocessors,
        "maxSharedMemoryPerBlockOptin": shared_memory,
        "maxThreadsPerSM": threads,
        "maxCtasPerSM": blocks,
        "reservedSharedMemoryPerBlock": 0 if capability == "7.5" else 1024,
        "maxSharedMemoryPerBlock": 48 << 10,
        "totalGlobalMem": 16 << 30,
        "l2CacheSize": 40 << 20,
        "smClockRateKHz": 1_500_000,
        "memClockRateKHz": 1_500_000,
        "maxRegistersPerSM": 65536,
        "regsPerBlock": 65536,
        "warpSize": 32,
        "maxThreadsPerBlock": 1024,
        "maxBlockSize": [1024, 1024, 64],
        "maxGridSize": [2**31 - 1, 65535, 65535],
        "supportCoopLaunch": 1,
        "pciDeviceId": 0,
        "isTccDriver": 0,
        "cudaDeviceId": 0,
    }


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A folder with the stand-in's driver and NVRTC, and the real libraries behind our front."""
    includes = standin.include_folders()
    files = [file for folder in includes for file in folder.parent.glob("lib*/**/libcu*.so.*")]
    names = ["libcublasLt.so.13", "libcudnn.so.9"]
    real = [next((file for file in files if file.name == name), None) for name in names]
    if None in real:
        pytest.skip(f"needs {' and '.join(names)} beside NVIDIA's headers")
    folder = tmp_path_factory.mktemp("deviceless")
    command = [
        *("g++", "-shared", "-fPIC", Path(__file__).with_name("deviceless.cpp")),
        *(f"-idirafter{include}" for include in includes),
        *(f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{file.parent},{file}" for file in real),
        *("-ldl", "-o", folder / "front.so"),
    ]
    subprocess.run(command, check=True)
    for file in standin.folder().iterdir():
        (folder / file.name).symlink_to("front.so" if file.name in names else file)
    return folder


@pytest.fixture
def lines_of(libraries, under_standin):
    def run(source, capability="9.0"):
        env = {
            "SORUS_CUDA_LIBRARIES": libraries,
            "DEVICELESS_CARD": json.dumps(description_of(capability)),
            "NVIDIA_TF32_OVERRIDE": None,
            "CUDNN_LOGLEVEL_DBG": 1,
            "CUDNN_LOGDEST_DBG": "stderr",
        }
        done = under_standin(source, list(CARDS).index(capability), env=env, capability=capability)
        assert done.returncode == 0, done.stderr
        assert not re.findall(r".*BAD_PARAM.*", done.stderr)
        return done.stdout.splitlines()

    return run


def test_cublaslt_accepts_every_descriptor(lines_of):
    lines = lines_of(
        """
        import sorus as ms
        from sorus import ops
        ms.set_context(gpu_config={"matmul_allow_tf32": True})
        for dtype in ms.float16, ms.bfloat16, ms.float32, ms.float64, ms.complex64, ms.complex128:
            x = ops.zeros((3, 4, 4), dtype)
            ops.dense(x, x[0], x[0, 0]), x.swapaxes(1, 2) @ x[:1], x[:, :1, 1:] @ x[:, 1:, :1]
            print(flush=True)
        """
    )
    assert lines == ["product " * 3] * 6


@pytest.mark.parametrize("capability", CARDS)
def test_cudnn_has_a_fitting_engine_for_each_direction(capability, lines_of):
    lines = lines_of(
        """
        import sys
        import sorus as ms
        from sorus import ops
        from test_convolutions import CASES, Case

        def run(label, case, dtype):
            print(label, end=": ", flush=True)
            shapes = case.image, case.weight, case.weight[:1]
            case.all_directions(*(ops.zeros(shape, dtype) for shape in shapes))
            print(flush=True)

        # Over the four cards, each case meets each dtype.
        dtypes = ms.float16, ms.bfloat16, ms.float32, ms.float64
        for turn, name in enumerate(sorted(CASES.keys() - {"no images"}), int(sys.argv[1])):
            run(name, CASES[name], dtypes[turn % 4])
        layer = Case((16, 64, 14, 14), (64, 64, 3, 3), before=1, after=1)
        run("half", layer, ms.float16)
        run("tf32", layer, ms.float32)
        ms.set_context(gpu_config={"conv_allow_tf32": False})
        run("single", layer, ms.float32)
        """,
        capability,
    )
    engines = {label: found.split() for label, found in (line.split(":") for line in lines)}
    assert {label: found for label, found in engines.items() if len(found) != 3} == {}
    used = {engine for found in engines.values() for engine in found}
    assert used == {"engine", "engine+tensor_core"}
    assert engines["half"] == ["engine+tensor_core"] * 3
    assert ("engine+tensor_core" in engines["tf32"]) == (capability != "7.5")
    assert engines["single"] == ["engine"] * 3
