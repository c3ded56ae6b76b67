"""Fixtures that run programs in fresh processes, where imports have not happened yet."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sorus

PACKAGE = Path(sorus.__file__).parent


@pytest.fixture
def python(tmp_path):
    def run(*arguments, path=(), package=PACKAGE, **variables):
        """Run Python in the test's folder, with `path` behind our alias on its search path."""
        inherited = {name: value for name, value in os.environ.items() if name != "SORUS_RUN"}
        folders = [package / "_alias", *path, package.parent]
        variables["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=inherited | variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    return run


@pytest.fixture
def script(python, tmp_path):
    def run(source, **options):
        (tmp_path / "program.py").write_text(source, encoding="utf-8")
        return python("program.py", **options)

    return run


@pytest.fixture
def output(script):
    def run(source, **options):
        """Return what a program printed. It must succeed and leave stderr empty."""
        result = script(source, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.strip()

    return run


@pytest.fixture
def real_mindspore(tmp_path):
    """A site folder with a package that stands for an installed MindSpore."""
    package = tmp_path / "site" / "mindspore"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from mindspore import nn\n__version__ = 'real'\n")
    (package / "nn.py").write_text("Dense = 'real Dense'\n")
    return package.parent


@pytest.fixture
def hollow_package(tmp_path):
    """A copy of the package without its native libraries."""
    ignore = shutil.ignore_patterns("*.so", "*.so.*", "__pycache__")
    return shutil.copytree(PACKAGE, tmp_path / "install" / "sorus", ignore=ignore)
