"""`import mindspore`, and the alias table."""

import importlib.metadata
import pickle
import shutil
from pathlib import Path

import mindspore
import pytest

import sorus
from sorus import aliases


def test_versions():
    assert mindspore.__version__ == "2.10.0"
    assert sorus.__version__ != mindspore.__version__
    assert importlib.metadata.version("mindspore") == mindspore.version.__version__ == "2.10.0"


def test_every_import_form_gives_our_objects():
    import mindspore.nn as nn
    from mindspore import Tensor, context, ops
    from mindspore.dataset.vision import Rescale
    from mindspore.nn.cell import Cell

    assert (nn, context, ops) == (sorus.nn, sorus.context, sorus.ops)
    assert (Tensor, Cell, Rescale) == (sorus.Tensor, sorus.nn.Cell, sorus.dataset.vision.Rescale)
    assert nn.__name__ == nn.__spec__.name == "sorus.nn"


@pytest.mark.parametrize("root", [mindspore, sorus])
@pytest.mark.parametrize("path", aliases.MODULES)
def test_an_alias_offers_its_source_by_import_and_by_attribute(root, path):
    by_attribute = root
    for part in path.split("."):
        by_attribute = getattr(by_attribute, part)
    assert importlib.import_module(f"{root.__name__}.{path}") is by_attribute

    source = importlib.import_module(f"sorus.{aliases.MODULES[path]}".rstrip("."))
    functions = {name: value for name, value in vars(source).items() if callable(value)}
    public = [
        name for name in functions if name[0] != "_" and f"{path}.{name}" not in aliases.MODULES
    ]
    assert public or hasattr(source, "__path__")
    assert all(getattr(by_attribute, name) is functions[name] for name in public)


def test_deep_paths_import_in_a_fresh_process(output):
    assert (
        output("""
import mindspore.dataset.transforms.vision.c_transforms as old
import mindspore.common.dtype as mstype
from mindspore.train.serialization import load_checkpoint
from mindspore.common import set_seed
from mindspore.common.api import ms_function
from mindspore.nn.optim.momentum import Momentum
from mindspore.ops import operations as P, functional as F, composite as C
import sorus, sys
assert old.Rescale is sorus.dataset.vision.Rescale and Momentum is sorus.nn.Momentum
files = [vars(m).get("__file__") for m in set(sys.modules.values()) if "sorus" in m.__name__]
files = [file for file in files if file]
print(len(files) == len(set(files)), mstype.float32)
""")
        == "True Float32"
    )


def test_star_import_leaves_the_builtins_alone():
    namespace = {}
    exec("from mindspore import *\nfrom mindspore.common import *", namespace)
    assert namespace["Tensor"] is sorus.Tensor
    assert not namespace.keys() & {"int", "float", "bool"}
    assert mindspore.float is sorus.float32
    assert {"Tensor", "nn"} <= set(dir(mindspore))


def test_pickles_name_classes_under_either_package():
    assert pickle.loads(b"cmindspore.common.tensor\nTensor\n.") is sorus.Tensor
    for thing in (mindspore.nn.Cell, mindspore.float16, mindspore.load_checkpoint):
        assert pickle.loads(pickle.dumps(thing)) is thing


def test_tensors_have_the_class_path_that_libraries_look_for():
    x = mindspore.Tensor([1, 2])
    assert str(type(x)) == "<class 'mindspore.common.tensor.Tensor'>"
    assert pickle.loads(pickle.dumps(x)).tolist() == [1, 2]


def test_import_is_light_and_starts_no_program(python, tmp_path):
    (tmp_path / "入门 示例.py").write_text("""
import sys
events = []
sys.addaudithook(lambda event, _: events.append(event))
import numpy
before = set(sys.modules)
import mindspore
heavy = {"sorus.dataset", "importlib.metadata", "dataclasses", "difflib", "ml_dtypes", "tqdm"}
heavy |= {"scipy", "sorus.ops.linalg"}
print(heavy & set(sys.modules) - before)
print({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"} & set(events))
print(float(mindspore.Tensor([1.0, 2.0]).sum()))
""")
    result = python("入门 示例.py", PATH="")
    assert (result.stdout, result.stderr) == ("set()\nset()\n3.0\n", "")


@pytest.mark.parametrize("method", [pytest.param("fork", marks=pytest.mark.cpu_only), "spawn"])
def test_child_processes_compute(output, method):
    assert (
        output(f"""
import multiprocessing, warnings
import numpy as np
import mindspore as ms

def work(size):
    import mindspore.dataset.vision.c_transforms
    x = ms.Tensor(np.ones((size, size), np.float32))
    return float((x @ x + x).max())

if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's, on forking with threads
    work(512)
    with multiprocessing.get_context({method!r}).Pool(1) as pool:
        print(pool.apply(work, [512]))
""")
        == "513.0"
    )


BOTH = """
import mindspore.nn, sys
print(mindspore.__version__, mindspore.nn.Dense, "sorus" in sys.modules)
import sorus
assert not hasattr(mindspore, "Tensor") and sorus.common.Tensor is sorus.Tensor
"""


def test_a_real_mindspore_later_on_the_path_wins(output, real_mindspore):
    assert output(BOTH, path=[real_mindspore]) == "real real Dense False"


def test_a_real_mindspore_behind_a_finder_wins(output, real_mindspore):
    editable = f"""
import sys
from importlib.machinery import PathFinder
class Editable:
    def find_spec(name, path, target=None):
        return PathFinder.find_spec(name, [{str(real_mindspore)!r}])
sys.meta_path.append(Editable)
"""
    assert output(editable + BOTH) == "real real Dense False"


def test_the_remains_of_an_uninstalled_mindspore_do_not_count(output, real_mindspore):
    (real_mindspore / "mindspore" / "__init__.py").unlink()
    source = "import mindspore.nn; print(mindspore.nn.__name__)"
    assert output(source, path=[real_mindspore]) == "sorus.nn"


def test_a_copy_in_the_project_is_named(script, tmp_path):
    installed = Path(sorus.__file__).parent / "_alias"
    shutil.copytree(installed / "mindspore", tmp_path / "mindspore")
    message = script("\nimport mindspore").stderr
    assert f"{tmp_path / 'mindspore'} hides the mindspore package" in message
    assert str(installed) in message
    assert "program.py:2\n  Fix: rename" in message
    assert message.count('File "') == 1
