"""The `sorus` command."""

import pytest

import sorus

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def command(python):
    return lambda *arguments, **options: python("-m", "sorus", *arguments, **options)


def test_run_looks_like_python(command, python, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "train.py").write_text(
        "import sys\nprint(__name__, __file__, sys.argv, sys.path[0], 'sorus' in sys.modules)\n"
        "sys.exit(3)"
    )
    arguments = ["project/train.py", "--help", "--", "-m", "two words"]
    ours, plain = command("run", *arguments), python(*arguments)
    assert (ours.returncode, ours.stdout, ours.stderr) == (3, plain.stdout, "")


def test_run_overrules_a_real_mindspore_in_children_too(command, real_mindspore, tmp_path):
    (tmp_path / "train.py").write_text("""
import subprocess, sys, mindspore
print(mindspore.nn.__name__, flush=True)
subprocess.run([sys.executable, "-c", "import mindspore.nn as nn; print(nn.__name__)"])
""")
    assert command("run", "train.py", path=[real_mindspore]).stdout == "sorus.nn\nsorus.nn\n"
    assert command("run", "-m", "train", path=[real_mindspore]).stdout == "sorus.nn\nsorus.nn\n"


def test_run_shows_only_the_scripts_frames(command, tmp_path):
    (tmp_path / "train.py").write_text("import mindspore\nmindspore.set_seed('x')")
    result = command("run", "train.py")
    assert result.returncode == 1
    assert result.stderr.count('File "') == 1
    assert 'train.py", line 2' in result.stderr


def test_run_refuses_what_it_cannot_run(command, tmp_path):
    assert "name the script" in command("run").stderr
    assert "train.py does not exist" in command("run", "train.py").stderr
    (tmp_path / "train.py").touch()
    (tmp_path / "mindspore.py").touch()
    assert f"rename or remove {tmp_path / 'mindspore.py'}" in command("run", "train.py").stderr


def test_version_and_help(command):
    assert command("--version").stdout == f"sorus {sorus.__version__}\n"
    assert "script.py" in command("run", "--help").stdout
    assert command().returncode == 2


def test_an_argument_named_sorus_does_not_make_a_script_the_command(python, tmp_path):
    (tmp_path / "train.py").write_text("import sys; sys.argv = ['x']; import sorus; sorus.Tensor")
    assert python("train.py", "runs/sorus").stderr == ""


def test_doctor_reports_a_sound_install(command):
    result = command("doctor", OMP_NUM_THREADS="1")
    facts = dict(line.split(":", 1) for line in result.stdout.split("\n\n")[0].splitlines())
    assert facts["import mindspore"].strip() == "Sorus"
    assert facts["CPU kernels"].strip() == sorus._core.instruction_set()
    assert "right" in facts["Computation"]
    assert result.returncode == 0 or "Without oneDNN" in result.stdout


def test_doctor_sees_no_problem_in_a_machine_without_a_card(command, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    facts, problems = command("doctor", SORUS_CUDA_LIBRARIES=str(tmp_path)).stdout.split("\n\n", 1)
    assert "NVIDIA driver:     none\n" in facts
    assert "Default device:    CPU, because there is no NVIDIA card" in facts
    assert "GPU" not in problems


def test_doctor_names_who_answers(command, real_mindspore, tmp_path):
    report = command("doctor", path=[real_mindspore]).stdout
    assert f"{real_mindspore / 'mindspore'}; `sorus run" in report
    (real_mindspore / "mindspore").rename(tmp_path / "mindspore")
    assert f"Problem: {tmp_path / 'mindspore'} hides" in command("doctor").stdout


def test_doctor_notices_too_many_threads(command):
    threads = sorus._core.usable_processors() + 1
    result = command("doctor", OMP_NUM_THREADS=str(threads))
    assert result.returncode == 1
    assert f"Problem: {threads} threads" in result.stdout
    assert "\n  Fix: unset OMP_NUM_THREADS" in result.stdout
