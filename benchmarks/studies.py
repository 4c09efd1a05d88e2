"""Time tune, loocv and SVMClassifier against the plain ways, for docs/performance.md."""

import argparse
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sections import PERFORMANCE, markdown_table, this_machine_line, write_section
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import timed

import qpsvm
from qpsvm.io.readers.read import read_dataset

CS = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]
BRUTE_FORCE_ROWS = 100


def data_set(name: str) -> tuple[str, np.ndarray, np.ndarray]:
    """A bundled set, standardized; or as many overlapping rows as a number says."""
    if name.isdigit():
        X, y = qpsvm.generate("overlapping", int(name), 20)
        name = "overlapping"
    else:
        data = read_dataset(name, positive=8 if name == "digits" else None, standardize=True)
        X, y = data.X, data.y
    return f"{name}, {len(y):,} × {X.shape[1]}", X, y


def soft_margin(kernel: str, X: np.ndarray) -> qpsvm.Formulation:
    if kernel == "linear":
        return qpsvm.SoftMargin()
    return qpsvm.SoftMarginDual(kernel=qpsvm.RBF(1 / X.shape[1]))


def tune_line(name: str, kernel: str) -> tuple[float, list[str]]:
    title, X, y = data_set(name)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    ours, tuning = timed(lambda: qpsvm.tune(soft_margin(kernel, X), X, y, CS, folds=folds))
    peer = GridSearchCV(SVC(kernel=kernel, gamma="auto"), {"C": CS}, cv=folds)
    theirs, search = timed(lambda: peer.fit(X, y))
    if not tuning.ok:
        raise SystemExit(f"{title}: {tuning.message}")
    chosen = f"{tuning.C:g} / {search.best_params_['C']:g}"
    return theirs / ours, [title, kernel, chosen, f"{ours:.3f}", f"{theirs:.2f}"]


def loocv_line(name: str, kernel: str) -> tuple[float, list[str]]:
    title, X, y = data_set(name)
    formulation = soft_margin(kernel, X)
    ours, result = timed(lambda: qpsvm.loocv(formulation, X, y))
    sample = np.random.default_rng(0).choice(len(y), BRUTE_FORCE_ROWS, replace=False)

    def is_mistake(row: int) -> bool:
        refit = qpsvm.solve(formulation, np.delete(X, row, axis=0), np.delete(y, row))
        return bool(y[row] * refit.decision_function(X[[row]])[0] <= 0)

    seconds, wrong = timed(lambda: [is_mistake(row) for row in sample])
    if not result.ok or wrong != np.isin(sample, result.mistakes).tolist():
        raise SystemExit(f"{title}: loocv and brute force differ. {result.message}")
    theirs = seconds * len(y) / len(sample)
    counts = (f"{count:,}" for count in (result.errors, result.bound, result.refits))
    return theirs / ours, [title, kernel, *counts, f"{ours:.3f}", f"{theirs:.2f}"]


def ratio_table(header: list[str], lines: list[tuple[float, list[str]]]) -> str:
    rows = ([*cells, f"{ratio:,.1f}×"] for ratio, cells in lines)
    table = markdown_table(["Data", "Kernel", *header, "Speed-up"], rows, left=2)
    means = (
        f"{geometric_mean(ratio for ratio, cells in lines if cells[1] == kernel):,.1f}× {kernel}"
        for kernel in dict.fromkeys(cells[1] for _, cells in lines)
    )
    return f"{table}\n\nGeometric means: {', '.join(means)}."


def estimator_overhead() -> str:
    title, X, y = data_set("10000")
    works = (lambda: qpsvm.solve(qpsvm.SoftMargin(), X, y), lambda: qpsvm.SVMClassifier().fit(X, y))
    # In turns, so that a change in the machine's speed falls on both.
    turns = [[timed(work, runs=1)[0] for work in works] for _ in range(200)]
    solve, fit = np.median(turns, axis=0)
    return (
        f"On {title}, `SVMClassifier.fit` takes {1000 * fit:.2f} ms and `solve` "
        f"{1000 * solve:.2f} ms: {fit / solve - 1:+.1%}."
    )


def section() -> str:
    _, X, y = data_set("3000")
    for kernel in ("linear", "rbf"):  # load the compiled loops
        qpsvm.loocv(soft_margin(kernel, X), X[:500], y[:500])
    qpsvm.warm_up()
    linear = [(name, "linear") for name in ("breast_cancer", "digits", "1000")]
    rbf = [(name, "rbf") for name in ("breast_cancer", "digits", "2000")]
    tunings = [tune_line(*each) for each in (*linear, *rbf)]
    leavings = [loocv_line(*each) for each in (*linear, ("10000", "linear"), *rbf)]
    parts = [
        "Seconds on one thread, in a warm process. The bundled data is standardized, digits "
        "is 8 against the rest, and RBF has γ = 1/d. From `python benchmarks/studies.py`.",
        f"`tune` against `GridSearchCV` over `SVC` at its default tolerance: {len(CS)} values of C "
        "from 0.01 to 100, the same five folds, and a refit.",
        ratio_table(["C, ours / theirs", "`tune`", "`GridSearchCV`"], tunings),
        "`loocv` at C = 1 against a cold `qpsvm.solve` for each row. Brute force is timed on "
        f"{BRUTE_FORCE_ROWS} random rows and scaled to all; on those rows the two agree.",
        ratio_table(["Errors", "Bound", "Refits", "`loocv`", "Brute force"], leavings),
        estimator_overhead(),
        this_machine_line(),
    ]
    return "\n\n".join(parts)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, default=PERFORMANCE, help="the page to rewrite")
    page = parser.parse_args(arguments).page
    with threadpool_limits(1):
        text = section()
    write_section("studies", text, page)
    print(text)


if __name__ == "__main__":
    main()
