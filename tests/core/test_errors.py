import inspect
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import sorus as ms
from sorus import Tensor, nn, ops


def next_line():
    return f"test_errors.py:{inspect.currentframe().f_back.f_lineno + 1}"


def message_of(function, exception=ValueError):
    with pytest.raises(exception) as caught:
        function()
    return str(caught.value)


@pytest.mark.quotes_source
def test_an_untaped_tensor_remembers_where_its_shape_came_from():
    reshaped_at = next_line()
    flat = ops.ones((2, 3, 4)).reshape(2, 12)
    later = ops.relu(flat * 2).astype(ms.float64)
    failed_at = next_line()
    text = message_of(lambda: later + ops.ones(5))
    assert re.search(rf"had shape \(2, 3, 4\) before reshape at \S*{reshaped_at}", text)
    assert re.search(rf"At: \S*{failed_at}\n +text = message_of", text)


def test_a_tensor_remembers_where_its_dtype_came_from():
    made_at = next_line()
    doubles = Tensor(np.ones((2, 2)))
    text = message_of(lambda: ops.matmul((doubles + 1).T, ops.ones((2, 2))), TypeError)
    assert re.search(rf"float64 since Tensor\(\.\.\.\) at \S*{made_at}", text)


def test_a_tensor_remembers_its_layer():
    net = nn.SequentialCell(nn.Dense(2, 3), nn.SequentialCell(nn.Dense(3, 7)), nn.ReLU())
    assert "in layer '1.0' (Dense)" in message_of(lambda: net(ops.ones((1, 2))).reshape(5))


@pytest.mark.parametrize(
    ("function", "exception", "pattern"),
    [
        (lambda: ops.relu(np.ones(2)), TypeError, "ndarray.*Tensor\\(x\\)"),
        (lambda: ops.relu(None), TypeError, "None.*returns its result"),
        (lambda: ops.sum([1.0]), TypeError, "got list"),
        (lambda: ops.ones(4).reshape(4 / 2, 2), TypeError, r"2\.0.*//"),
        (lambda: ops.ones(4).reshape(-1, -1), ValueError, "more than one -1"),
        (lambda: ops.expand_dims(ops.ones(4), 0.5), TypeError, r"integer, but got 0\.5"),
        (lambda: ops.cat([ops.ones(4)], None), TypeError, "integer, but got None"),
        (lambda: ops.ones((2, 2, 2)).mean(0, 2), TypeError, "True or False.*one tuple"),
        (lambda: ops.ones(4).reshap(2), AttributeError, "no 'reshap'.*nearest.* reshape"),
        (lambda: ops.ones(4).backward(), AttributeError, "value_and_grad"),
        (lambda: ops.ones(4).sum(1), ValueError, "no axis 1"),
        (lambda: ops.ones((2, 3))[0, 3], IndexError, "Index 3.*axis 1"),
        (lambda: ops.ones(3)[0, 0], IndexError, "has 1 axes"),
        (lambda: ops.ones(3)[1.5], IndexError, r"1\.5"),
        (lambda: ops.ones(3) * 2**70, ValueError, "64 bits"),
        (lambda: bool(ops.ones(3)), ValueError, "any"),
        (lambda: ops.ones((2**40, 2**40)), ValueError, "address"),
        (lambda: ops.ones(2**55), MemoryError, "PiB"),
        (lambda: ops.arange(0, 1, 0), ValueError, "step"),
        (lambda: ops.BiasAdd()(ops.ones((2, 2))), TypeError, "2 inputs, but got 1"),
        (lambda: ops.ReLU(ops.ones(2)), TypeError, r"ops\.ReLU\(\)\(x\)"),
    ],
)
def test_mistakes_are_explained(function, exception, pattern):
    text = message_of(function, exception)
    assert re.search(pattern, text, re.DOTALL)
    assert re.search(r"At: \S*test_errors.py:\d+\n  Fix: ", text)


def test_a_key_error_prints_as_plain_lines():
    assert "\n  Fix: " in message_of(lambda: nn.get_activation("rleu"), KeyError)


def traceback_of(folder, source, **environment):
    (folder / "程序.py").write_text(source, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "程序.py"],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert result.returncode == 1
    return re.findall(r'File ".*?(\w+\.py)"', result.stderr)


def test_a_traceback_shows_only_the_users_frames_unless_asked(tmp_path):
    source = "import sorus as ms\nms.grad(lambda x: ms.nn.Dense(3, 1)(x))(ms.ops.ones(2))"
    assert traceback_of(tmp_path, source) == ["程序.py", "程序.py"]
    assert "cell.py" in traceback_of(tmp_path, source, SORUS_TRACEBACK="full")
