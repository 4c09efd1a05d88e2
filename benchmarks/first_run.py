"""Time a whole script, import and one fit, against scikit-learn's, for docs/performance.md.

python benchmarks/first_run.py [FOLDER]
"""

import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from data_sets import data_sets
from scipy import sparse
from sections import markdown_table, write_section
from timing import duration, timed

from qpsvm import Dataset

LINEAR = ("breast_cancer", "mnist_3v5", "a9a", "w8a", "flights", "sms_spam", "news20")
RBF = ("breast_cancer", "spambase", "mammography", "magic")
LOAD = """import numpy as np, scipy.sparse as sp
y, X = np.load("y.npy"), {}
"""
OURS = "import qpsvm; assert qpsvm.solve(qpsvm.SoftMargin(kernel={!r}), X, y).status == 'optimal'"
THEIRS = {
    "linear": "from sklearn.svm import LinearSVC; LinearSVC(loss='hinge').fit(X, y)",
    "rbf": "from sklearn.svm import SVC; SVC().fit(X, y)",
}


def seconds(code: str, folder: str, runs: int, **environment: str) -> float:
    command, settings = [sys.executable, "-W", "ignore", "-c", code], os.environ | environment
    return timed(partial(subprocess.run, command, cwd=folder, env=settings, check=True), runs)[0]


def stop_compiler(cache: str) -> None:
    """The one that a first run leaves at work, so that it does not disturb the next timing."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("NUMBA_CACHE_DIR") == cache:
                process.kill()


def line(name: str, data: Dataset, kernel: str) -> list[str]:
    with TemporaryDirectory() as folder:
        np.save(f"{folder}/y.npy", data.y)
        if sparse.issparse(data.X):
            sparse.save_npz(f"{folder}/X.npz", data.X, compressed=False)
        else:
            np.save(f"{folder}/X.npy", data.X)
        load = LOAD.format(
            "sp.load_npz('X.npz')" if sparse.issparse(data.X) else "np.load('X.npy')"
        )
        first = seconds(load + OURS.format(kernel), folder, 1, NUMBA_CACHE_DIR=f"{folder}/empty")
        stop_compiler(f"{folder}/empty")
        later, theirs = (
            seconds(load + each, folder, 3) for each in (OURS.format(kernel), THEIRS[kernel])
        )
    ours = (f"{duration(each)} ({float(f'{theirs / each:.2g}'):g}×)" for each in (first, later))
    return [f"{name}, {data.n:,} × {data.d:,}", kernel, duration(theirs), *ours]


def main(folder: Path | None) -> None:
    seconds("import qpsvm; qpsvm.warm_up()", ".", 1)
    sets = data_sets(folder)
    chosen = [(name, "linear") for name in LINEAR] + [(name, "rbf") for name in RBF]
    lines = [line(name, sets[name], kernel) for name, kernel in chosen if name in sets]
    header = ["Data", "Kernel", "scikit-learn", "First run ever", "Later runs"]
    print(table := markdown_table(header, lines, left=2))
    if folder:
        write_section("first-run", table)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
