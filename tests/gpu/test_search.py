"""Which copy of a library is loaded. The driver is the stand-in, of CUDA 12, on the loader's path.

The copies are small libraries that know only their version.
"""

import functools
import os
import re
import shutil
import subprocess

import pytest
import standin

COPY = """
int nvrtcVersion(int* major, int* minor) { *major = CUDA, *minor = 99; return 0; }
unsigned long cublasLtGetVersion() { return 10000 * CUDA + 9900; }
unsigned long cudnnGetVersion() { return 99900 + CUDA; }
unsigned long cudnnGetCudartVersion() { return 1000 * CUDA; }
"""
PROGRAM = """
import mindspore as ms
print(ms.get_context("device_target"))
maps = open("/proc/self/maps").read().split()
print(*sorted({name for name in maps if name.endswith(("so.9", "so.12", "so.13", ".99"))}))
"""


def files_of(cuda):
    return {
        "nvidia-cuda-nvrtc": [f"libnvrtc.so.{cuda}", f"libnvrtc-builtins.so.{cuda}.99"],
        "nvidia-cublas": [f"libcublasLt.so.{cuda}"],
        "nvidia-cudnn": ["libcudnn.so.9", "libcudnn_graph.so.9"],
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")

    @functools.cache
    def build(cuda, name):
        output = folder / f"{cuda}-{name}"
        command = ["gcc", "-xc", "-", "-shared", "-fPIC", f"-DCUDA={cuda}", f"-Wl,-soname,{name}"]
        subprocess.run([*command, "-o", output], input=COPY, text=True, check=True)
        return output

    return build


@pytest.fixture
def toolkit(built, tmp_path):
    def make(name, cuda):
        folder = tmp_path / name / "lib"
        folder.mkdir(parents=True)
        for files in files_of(cuda).values():
            for file in files:
                shutil.copy(built(cuda, file), folder / file)
        return folder

    return make


@pytest.fixture
def wheels(toolkit):
    def install(name, cuda):
        folder = toolkit(name, cuda)
        for wheel, files in files_of(cuda).items():
            wheel += f"-cu{cuda}" if cuda == 12 or wheel == "nvidia-cudnn" else ""
            record = folder.parent / f"{wheel.replace('-', '_')}-1.0.dist-info"
            record.mkdir()
            (record / "METADATA").write_text(f"Name: {wheel}\nVersion: 1.0\n")
            (record / "RECORD").write_text("".join(f"lib/{file},,\n" for file in files))
        return folder

    return install


@pytest.fixture
def search(under_standin):
    def run(*, sites=(), loader_path=(), prelude="", **variables):
        """Return the device, the libraries that were mapped, and the warning."""
        driver = standin.folder(12, without=["nvrtc", "cublaslt", "cudnn"])
        unset = dict.fromkeys(["SORUS_CUDA_LIBRARIES", "CONDA_PREFIX", "CUDA_HOME", "CUDNN_PATH"])
        env = unset | {"LD_LIBRARY_PATH": os.pathsep.join(map(str, [driver, *loader_path]))}
        prelude += f"\nimport sys; sys.path[1:1] = {[str(site.parent) for site in sites]}"
        result = under_standin(prelude + PROGRAM, cuda=12, env=env | variables)
        assert result.returncode == 0, result.stderr
        device, mapped = result.stdout.splitlines()
        return device, set(mapped.split()), result.stderr

    return run


@pytest.fixture
def _no_other_copy(search):
    if search()[1]:
        pytest.skip("this machine has libraries of CUDA 12 itself")


def all_of(folder):
    return "GPU", set(map(str, folder.iterdir())), ""


def test_wheels_come_before_the_system(search, wheels, toolkit):
    ours = wheels("site", 12)
    assert search(sites=[ours], loader_path=[toolkit("system", 12)]) == all_of(ours)


@pytest.mark.parametrize("variable", ["CONDA_PREFIX", "CUDA_HOME", "LD_LIBRARY_PATH"])
@pytest.mark.usefixtures("_no_other_copy")
def test_copies_that_are_too_new_hide_none(search, wheels, toolkit, variable):
    usable = toolkit("usable", 12)
    too_new = {"sites": [wheels("site", 13)]}
    if variable == "LD_LIBRARY_PATH":
        outcome = search(**too_new, loader_path=[usable], CONDA_PREFIX=toolkit("conda", 13).parent)
    else:
        outcome = search(**too_new, loader_path=[toolkit("new", 13)], **{variable: usable.parent})
    assert outcome == all_of(usable)


def test_a_copy_that_is_loaded_already_is_reused(search, wheels, toolkit):
    theirs = toolkit("theirs", 12)
    prelude = f"import ctypes\nfor file in {sorted(all_of(theirs)[1])}: ctypes.CDLL(file)"
    assert search(sites=[wheels("site", 12)], prelude=prelude) == all_of(theirs)


@pytest.mark.usefixtures("_no_other_copy")
def test_the_current_directory_is_never_searched(search, wheels):
    wheels(".", 12)
    device, mapped, _ = search(CUDA_HOME="", CONDA_PREFIX=".")
    assert (device, mapped) == ("CPU", set())


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("libcublasLt.so.12", "truncate", "libcublasLt.so.12 cannot be loaded"),
        ("libnvrtc-builtins.so.12.99", "remove", "lacks a part: libnvrtc-builtins.so.12.99"),
        ("libcudnn_graph.so.9", "truncate", "libcudnn.so.9 lacks a part"),
    ],
)
@pytest.mark.usefixtures("_no_other_copy")
def test_a_damaged_copy_is_named_and_passed_over(search, wheels, toolkit, file, damage, words):
    ours = wheels("site", 12)
    (ours / file).unlink()
    if damage == "truncate":
        (ours / file).touch()
    device, _, warning = search(sites=[ours])
    assert device == "CPU"
    assert words in warning
    assert re.search(r"Fix: .* uninstall nvidia-\S+-cu12\b.*then .* install .*\[cuda12\]", warning)
    assert "Searched: NVIDIA's wheels, the system's loader path" in warning
    device, mapped, warning = search(sites=[ours], CUDA_HOME=toolkit("spare", 12).parent)
    assert (device, warning) == ("GPU", "")
    assert any(name.endswith(f"spare/lib/{file}") for name in mapped)


def test_cudnn_is_judged_by_its_own_build(search, wheels, built):
    ours = wheels("site", 12)
    shutil.copy(built(13, "libcudnn.so.9"), ours / "libcudnn.so.9")  # as the other wheel does
    device, _, warning = search(sites=[ours, wheels("other", 13)])
    assert device == "CPU"
    assert f"{ours}/libcudnn.so.9 is for CUDA 13, and the driver 570.86.10" in warning
    assert "uninstall nvidia-cudnn-cu12 nvidia-cudnn-cu13" in warning
