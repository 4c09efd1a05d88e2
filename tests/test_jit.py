import pytest

from qpsvm import jit


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, tmp_path):
    monkeypatch.setattr(jit, "loaded", set())
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


def test_small_work_never_compiles():
    loops = jit.Loops("trial", lambda: pytest.fail("compiled"))
    assert not any(loops.ready(0.003) for _ in range(5000))


def test_large_work_compiles_and_small_work_then_loads_from_disk():
    assert jit.Loops("trial", lambda: None).ready(10.0)
    jit.loaded.clear()
    later = jit.Loops("trial", lambda: None)
    readiness = [later.ready(0.003) for _ in range(100)]
    assert not readiness[0]
    assert readiness[-1]


def test_a_time_limit_is_not_spent_compiling_unless_that_is_the_only_hope():
    loops = jit.Loops("trial", lambda: None)
    assert not loops.ready(3.0, seconds_left=10.0)
    assert loops.ready(300.0, seconds_left=10.0)
