"""What the package's build needs, and what its library links and exports: nothing of NVIDIA's."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sorus import _core

ROOT = Path(__file__).parents[2]


def lines_matching(pattern, files):
    texts = [file.read_text(encoding="utf-8") for file in files]
    assert texts
    return [line for text in texts for line in re.findall(pattern, text, re.MULTILINE)]


def test_the_build_asks_for_no_toolkit():
    sources = [file for file in (ROOT / "src").rglob("*") if file.is_file()]
    assert not lines_matching(r'^ *# *include *[<"](?:cu|nv|crt/|thrust/).*', sources)
    scripts = [ROOT / "CMakeLists.txt", *(ROOT / "cmake").rglob("*.cmake*")]
    assert not lines_matching(r"^[^#\n]*(?:CUDA|nvcc).*", scripts)


@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
def test_the_extension_links_nothing_of_nvidias():
    table = subprocess.check_output(["readelf", "--dynamic", _core.__file__], text=True)
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", table)
    assert needed
    assert not [name for name in needed if name.startswith(("libcu", "libnv"))]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs Linux's nm")
def test_the_extension_exports_only_its_entry():
    table = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", _core.__file__], text=True
    )
    assert [line.split()[-1] for line in table.splitlines()] == ["PyInit__core"]


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("g++")), reason="needs CMake, g++")
def test_an_old_compiler_is_refused_at_configure_time(tmp_path):
    # CMake learns a compiler's version from these macros.
    flags = "-U__GNUC__ -D__GNUC__=9 -U__GNUC_MINOR__ -D__GNUC_MINOR__=4"
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path],
        env=os.environ | {"CXX": "g++", "CXXFLAGS": flags},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    message = " ".join(result.stderr.split())
    assert re.search(r"needs GCC 11 .* is GNU 9\.4.* Install a newer compiler", message)
