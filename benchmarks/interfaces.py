"""Time every public function and command at three sizes, for docs/performance.md."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from io import BytesIO
from tempfile import TemporaryDirectory

import pandas as pd
from matplotlib.figure import Figure
from sections import linked_table, write_section
from sklearn.datasets import make_classification
from sklearn.svm import LinearSVC
from timing import duration, timed

import qpsvm

COLUMNS = 20
NATIVE_ROWS = (200, 100_000, 1_000_000)
CVXPY_ROWS = (200, 500, 5_000)  # also for kernels and leave-one-out, which grow as n²
SOFT = qpsvm.SoftMargin()
type Calls = dict[str, Callable[[], object]]

NATIVE_COMMANDS = (
    "solve {}.csv",
    "solve {}.csv --save {}.qpsvm --report {}.html",
    "predict {}.qpsvm {}.csv -o labels.csv",
    "check {}.csv {}.qpsvm",
    "tune {}.csv",
    "path {}.csv -C 0.01,1,100",
    "explain {}.csv",
    "export {}.csv -o qp.npz",
)
CVXPY_COMMANDS = (
    "compare {}.csv --solver clarabel",
    "bench {}.csv --solver native --solver clarabel",
    "path {}.csv",
    "export {}.csv -o qp.mps",
)
# A child starts at its parent's peak memory, so a small process stands between and reports.
_MEASURED = """import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "qpsvm", *sys.argv[1:]], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def native_calls(n: int) -> Calls:
    X, y = qpsvm.generate("overlapping", n, COLUMNS)
    found, model = qpsvm.solve(SOFT, X, y), LinearSVC().fit(X, y)
    # Two of these columns are computed from the others, and some parts have θ = 0.
    redundant, five = make_classification(n, COLUMNS, n_informative=10, n_classes=5, random_state=0)
    return {
        "generate": partial(qpsvm.generate, "overlapping", n, COLUMNS),
        "as_dataset": partial(qpsvm.as_dataset, X, y),
        "solve": partial(qpsvm.solve, SOFT, X, y),
        "solve, not separable": partial(qpsvm.solve, qpsvm.HardMargin(), redundant, five > 0),
        "solve, five classes": partial(qpsvm.solve, SOFT, redundant, five, multiclass="ovr"),
        "read_dataset": partial(qpsvm.read_dataset, f"{n}.csv"),
        "explain": partial(qpsvm.explain, SOFT, X, y),
        "SVMClassifier.fit": partial(qpsvm.SVMClassifier().fit, X, y),
        "path, 5 values": partial(qpsvm.path, X, y, [0.01, 0.1, 1, 10, 100]),
        "tune": partial(qpsvm.tune, X, y),
        "check, θ and θ₀": lambda: (
            qpsvm.check(SOFT, X, y, theta=found.theta, theta0=found.theta0).ok
        ),
        "audit, LinearSVC": lambda: qpsvm.audit(model, X, y).excess,
        "predict": partial(found.predict, X),
        "plot": partial(draw, found),
        "plot_separators": lambda: qpsvm.plot_separators([model], X, y, ax=Figure().subplots()),
        "save": partial(found.save, "model.qpsvm"),
        "load": partial(qpsvm.load, "model.qpsvm"),
        "quadratic_program": partial(qpsvm.quadratic_program, SOFT, X, y),
    }


def cvxpy_calls(n: int) -> Calls:
    X, y = qpsvm.generate("overlapping", n, COLUMNS)
    problem = qpsvm.declare(SOFT, X, y).problem
    problem.solve("CLARABEL")
    return {
        "declare": partial(qpsvm.declare, SOFT, X, y),
        "solve, Clarabel": partial(qpsvm.solve, SOFT, X, y, solver="clarabel"),
        "solve, L1SVM": partial(qpsvm.solve, qpsvm.L1SVM(), X, y),
        "solve, RBF": partial(qpsvm.solve, qpsvm.SoftMarginDual(kernel=qpsvm.RBF(0.05)), X, y),
        "compare, Clarabel": partial(qpsvm.compare, X, y, solvers=["clarabel"]),
        "compare": partial(qpsvm.compare, X, y),
        "path, whole": partial(qpsvm.path, X, y),
        "exact": lambda: qpsvm.solve(SOFT, X, y).exact().theta,
        "loocv": partial(qpsvm.loocv, SOFT, X, y),
        "check_problem": lambda: qpsvm.check_problem(problem).ok,
        "benchmark, native": partial(qpsvm.benchmark, (X, y), SOFT, ["native"]),
    }


def draw(solution: qpsvm.Solution) -> None:
    figure = Figure()
    solution.plot(ax=figure.subplots())
    figure.savefig(BytesIO())


def function_table(title: str, calls: Callable[[int], Calls], sizes: tuple[int, ...]) -> str:
    columns = [
        {name: duration(timed(call, 3)[0]) for name, call in calls(n).items()} for n in sizes
    ]
    lines = ([name, *(column[name] for column in columns)] for name in columns[0])
    return linked_table(title, ["Function", *(f"{n:,} rows" for n in sizes)], lines)


def run(command: str, runs: int = 3, **environment: str) -> tuple[float, str]:
    """The command's time, and that with its peak memory as text."""
    launch = [sys.executable, "-c", _MEASURED, *command.split()]
    quiet = partial(subprocess.check_output, stderr=subprocess.DEVNULL)
    seconds, peak = timed(lambda: quiet(launch, env=os.environ | environment), runs)
    return seconds, f"{duration(seconds)}, {int(peak) / 1024:,.0f} MB"


def command_table(title: str, commands: tuple[str, ...], sizes: tuple[int, ...]) -> str:
    lines = (
        [f"`{each.replace('{}', 'f')}`", *(run(each.replace("{}", str(n)))[1] for n in sizes)]
        for each in commands
    )
    return linked_table(title, ["Command", *(f"{n:,} rows" for n in sizes)], lines)


def start_up() -> str:
    small, large = (f"solve {n}.csv" for n in (NATIVE_ROWS[0], NATIVE_ROWS[-1]))
    first, _ = run(small, 1, NUMBA_CACHE_DIR="empty")
    reading, _ = timed(partial(pd.read_csv, f"{NATIVE_ROWS[-1]}.csv"))
    ratio = (run(large)[0] - run(small)[0]) / reading
    return (
        f"`qpsvm --help` takes {duration(run('--help')[0])}, and the first small `qpsvm solve`, "
        f"with nothing compiled, {duration(first)}. On the largest file `pandas.read_csv` takes "
        f"{duration(reading)}, and `qpsvm solve`, start-up aside, {ratio:.2f} times that."
    )


def main() -> None:
    qpsvm.warm_up()
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        for n in {*NATIVE_ROWS, *CVXPY_ROWS}:
            X, y = qpsvm.generate("overlapping", n, COLUMNS)
            frame = pd.DataFrame(X.round(6)).add_prefix("x").assign(label=y.astype(int))
            frame.to_csv(f"{n}.csv", index=False)
        parts = [
            command_table("commands", NATIVE_COMMANDS, NATIVE_ROWS),
            command_table("slower-commands", CVXPY_COMMANDS, CVXPY_ROWS),
            function_table("functions", native_calls, NATIVE_ROWS),
            function_table("slower-functions", cvxpy_calls, CVXPY_ROWS),
        ]
        write_section("interfaces", f"{start_up()}\nEvery time: {', '.join(parts)}.")


if __name__ == "__main__":
    main()
