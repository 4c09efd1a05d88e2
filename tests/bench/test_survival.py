import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import qpsvm
from qpsvm.bench.identity import code_digest
from qpsvm.bench.store import Store
from tests.support import hear_ctrl_c

PAIR = (np.array([[-1.0], [1.0]]), np.array([-1, 1]))
ROOT = Path(qpsvm.__file__).parent.parent

# No __main__ guard, on purpose. The third solver hangs for as long as the file "hang" exists.
SCRIPT = """
import os, pathlib, subprocess, sys, time
import qpsvm

def logged(name):
    def solve(X, y):
        with open("calls", "a") as calls:
            calls.write(name)
        if name == "c" and os.path.exists("hang"):
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            pathlib.Path("hanging").touch()
            time.sleep(600)
        return [1.0], 0.0
    return solve

solvers = {name: logged(name) for name in "abcd"}
result = qpsvm.benchmark(([[-1.0], [1.0]], [0, 1]), solvers=solvers, repeats=1, store="rows")
print(result.resumed, *result.table.outcome)
"""


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_every_mishap_is_a_row_and_the_run_goes_on():
    def hog(X, y):
        held = np.ones(80_000_000)
        time.sleep(600)
        return held

    solvers = {
        "segfault": lambda X, y: os.kill(os.getpid(), signal.SIGSEGV),
        "exit": lambda X, y: os._exit(3),
        "quit": lambda X, y: sys.exit("enough"),
        "raise": lambda X, y: 1 / 0,
        "allocate": lambda X, y: np.ones(2**57),
        "hog": hog,
        "short": lambda X, y: ([1.0, 2.0], 0.0),
        "good": lambda X, y: ([1.0], 0.0),
    }
    table = qpsvm.benchmark(PAIR, solvers=solvers, memory_limit=0.5).table.set_index("solver")
    assert table.outcome.tolist() == [
        *["crashed"] * 2, *["failed"] * 2, *["out_of_memory"] * 2, "failed", "solved"
    ]  # fmt: skip
    assert "Segmentation" in table.message["segfault"]
    assert "code 3" in table.message["exit"]
    assert "ZeroDivisionError" in table.message["raise"]
    assert (table.seconds.drop("good") == 60).all()


def test_a_worker_is_reused_until_a_hang_ends_it(tmp_path):
    def noting(X, y):
        with (tmp_path / "pids").open("a") as pids:
            print(os.getpid(), file=pids)
        return [1.0], 0.0

    def deaf(X, y):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)

    solvers = {"a": noting, "b": noting, "deaf": deaf, "c": noting}
    before = psutil.Process().children(recursive=True)
    table = qpsvm.benchmark(PAIR, solvers=solvers, time_limit=0.5, repeats=1).table
    assert table.outcome.tolist() == ["solved", "solved", "limit", "solved"]
    pids = (tmp_path / "pids").read_text().split()
    assert len(set(pids[:4])) == 1
    assert pids[4] == pids[5] != pids[0]
    assert not any(psutil.pid_exists(int(pid)) for pid in pids)
    assert psutil.Process().children(recursive=True) == before


def test_in_a_race_a_solver_is_stopped_only_after_a_right_answer():
    def slow(X, y):
        time.sleep(0.3)
        return [1.0], 0.0

    solvers = {
        "wrong": lambda X, y: ([2.0], 0.0),
        "slow": slow,
        "stuck": lambda X, y: time.sleep(600),
    }
    rows = qpsvm.benchmark(PAIR, solvers=solvers, race=True, long_run=0.2, time_limit=500).rows
    assert [row.outcome for row in rows] == ["missed", "solved", "outrun"]
    assert rows[1].runs == 1


def test_jobs_run_side_by_side(tmp_path):
    def meet(X, y):
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return [1.0], 0.0

    table = qpsvm.benchmark(PAIR, solvers={"a": meet, "b": meet}, jobs=2).table
    assert table.outcome.tolist() == ["solved", "solved"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_resumes(tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "hang").touch()
    command = [sys.executable, "script.py"]
    place = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    with subprocess.Popen(
        command, stderr=subprocess.DEVNULL, preexec_fn=hear_ctrl_c, **place
    ) as run:
        try:
            eventually((tmp_path / "hanging").exists)
            family = psutil.Process(run.pid).children(recursive=True)
            run.send_signal(ending)
            run.wait(120)
        finally:
            run.kill()
    assert len(family) == 3
    eventually(lambda: all(map(has_ended, family)))
    (tmp_path / "hang").unlink()
    assert subprocess.check_output(command, text=True, **place).split() == ["2", *["solved"] * 4]
    assert (tmp_path / "calls").read_text() == "aabbc" + "ccdd"


def test_the_store_is_reused_only_for_the_same_measurement(tmp_path):
    def run(data=PAIR, theta=1.0, **settings):
        solvers = {"fixed": lambda X, y: ([1.0], 0.0), "varied": lambda X, y: ([theta], 0.0)}
        return qpsvm.benchmark(data, solvers=solvers, store=tmp_path / "rows", **settings)

    first, again = run(), run()
    assert (first.resumed, again.resumed) == (0, 2)
    assert again.table.equals(first.table)
    assert run(theta=2.0).resumed == 1
    assert run(redo="varied").resumed == 1
    assert run(data=(2 * PAIR[0], PAIR[1])).resumed == 0


def test_a_digest_follows_a_function_into_its_helpers():
    def load(step):
        space = {"__name__": "mine"}
        exec(f"def helper(): return {step}\ndef solve(X, y): return helper(), solve", space)
        return space["solve"]

    assert code_digest(load(1)) == code_digest(load(1)) != code_digest(load(2))


def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,2\n" * 50)
    Store(tmp_path / "newer").close()
    for name, change in (("other", "CREATE TABLE t (x)"), ("newer", "PRAGMA user_version = 9")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(change)
    for name, complaint in (("data.csv", "not a database"), ("other", "other"), ("newer", "n 9")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(qpsvm.InputError, match=complaint):
            Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_formulation_that_would_hang_on_the_warm_up_data_is_still_measured():
    data = qpsvm.generate("overlapping", 30, 2)
    (row,) = qpsvm.benchmark(data, qpsvm.RegularizedHinge(1 / 200), "highs", repeats=1).rows
    assert row.outcome != "limit"
