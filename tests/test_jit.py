import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qpsvm import jit


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, tmp_path):
    monkeypatch.setattr(jit, "loaded", set())
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@pytest.fixture(autouse=True)
def compilers(monkeypatch):
    monkeypatch.setattr(jit, "_start_compiler", lambda: started.append(1))
    started = []
    return started


def test_one_compiler_starts_in_the_background_and_nothing_waits_for_it(compilers):
    loops = jit.Loops("trial", lambda: pytest.fail("compiled"))
    assert not loops.ready(0.003)
    assert not compilers
    assert not any(loops.ready(2.0) for _ in range(50))
    assert len(compilers) == 1


def test_the_loops_load_from_disk_once_they_would_have_paid():
    jit.Loops("trial", lambda: None).load()
    jit.loaded.clear()
    later = jit.Loops("trial", lambda: None)
    readiness = [later.ready(0.003) for _ in range(200)]
    assert not readiness[0]
    assert readiness[-1]


def test_with_nowhere_to_cache_much_work_compiles_here(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    loops = jit.Loops("trial", lambda: None)
    assert [loops.ready(8.0) for _ in range(3)] == [False, False, True]


def test_a_time_limit_is_not_spent_compiling_unless_that_is_the_only_hope():
    loops = jit.Loops("trial", lambda: None)
    assert not loops.ready(25.0, seconds_left=40.0)
    assert loops.ready(300.0, seconds_left=10.0)


@pytest.mark.parametrize("writable", [True, False])
def test_loops_compile_whether_or_not_they_can_be_cached(writable, monkeypatch, tmp_path):
    for package in ("qpsvm", "formulations"):
        source = Path(jit.__file__).parents[1] / package
        shutil.copytree(source, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    if not writable:  # a file where a folder is needed stops even root
        blocked = tmp_path / "qpsvm/data/__pycache__"
        blocked.touch()
        for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
            monkeypatch.setenv(name, str(blocked))
    code = "from qpsvm.data.compiled import *; print(squared_norm(np.array([3.0, 4.0]), 0, 2))"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"25.0", done.stderr
    assert any(tmp_path.rglob("*.nbi")) == writable
