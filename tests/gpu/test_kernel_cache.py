from concurrent.futures import ThreadPoolExecutor

import pytest

PROGRAM = """
    import mindspore as ms, standin
    log = standin.Log()
    print(ms.Tensor([1.0, 2.0]) * 2, len(log.compilations))
"""
COMPILED, CACHED = "[2. 4.] 1\n", "[2. 4.] 0\n"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run(under_standin, cache):
    def run(env=None, **settings):
        result = under_standin(PROGRAM, env={"SORUS_CACHE_DIR": cache} | (env or {}), **settings)
        assert result.stderr == ""
        return result.stdout

    return run


def test_an_entry_serves_one_card_and_one_compiler(run, cache):
    assert [run(), run()] == [COMPILED, CACHED]
    assert [run(capability="9.0"), run(cuda=12), run()] == [COMPILED, COMPILED, CACHED]
    assert (cache / "kernels").stat().st_mode & 0o077 == 0


def test_a_card_newer_than_nvrtc_gets_ptx(run):
    assert [run(capability="15.0"), run(capability="15.0")] == [COMPILED, CACHED]


def test_the_default_folder_is_the_users(run, tmp_path):
    run({"SORUS_CACHE_DIR": None, "XDG_CACHE_HOME": None, "HOME": tmp_path})
    assert len(list(tmp_path.glob(".cache/sorus/kernels/*.bin"))) == 1


def test_processes_that_start_together(run, cache):
    run({"SORUS_CACHE_DIR": cache / "other"})  # writes program.py, which the others then share
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: run(), range(4))) <= {COMPILED, CACHED}
    assert sorted(file.suffix for file in (cache / "kernels").iterdir()) == [".bin", ".cu"]
    assert run() == CACHED


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:100], lambda old: old[:99] + b"?" + old[100:]]
)
def test_a_damaged_entry_is_replaced(run, cache, damage):
    run()
    (entry,) = cache.glob("kernels/*.bin")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == [COMPILED, CACHED]


def test_a_folder_that_others_can_write_is_not_trusted(run, cache):
    run()
    (cache / "kernels").chmod(0o777)
    assert run() == COMPILED


def test_no_folder_only_costs_the_compilation(run, cache):
    cache.write_text("a file")
    assert run() == COMPILED
