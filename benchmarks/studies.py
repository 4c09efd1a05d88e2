"""Time tune, loocv, path and SVMClassifier against the plain ways, for docs/performance.md."""

from statistics import geometric_mean

import numpy as np
from sections import linked_table, write_section
from sklearn.datasets import load_digits, make_blobs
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


def grid_line(name: str) -> tuple[float, list[str]]:
    title, X, y = data_set(name)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    grid = {"C": CS[::2], "gamma": [each / X.shape[1] for each in (1 / 16, 1 / 4, 1, 4, 16)]}
    formulation = soft_margin("rbf", X)
    ours, tuning = timed(lambda: qpsvm.tune(formulation, X, y, grid=grid, folds=folds))
    theirs, search = timed(lambda: GridSearchCV(SVC(), grid, cv=folds).fit(X, y))
    if not tuning.ok:
        raise SystemExit(f"{title}: {tuning.message}")
    errors = f"{tuning.validation_error:.4f} / {1 - search.best_score_:.4f}"
    return theirs / ours, [title, "rbf", errors, f"{ours:.3f}", f"{theirs:.2f}"]


def pairs_line(rows: int, kernel: str) -> tuple[float, list[str]]:
    """Digits or, for any number of rows, five Gaussian classes."""
    X, y = (
        make_blobs(rows, 20, centers=5, cluster_std=12.0, random_state=0)
        if rows
        else load_digits(return_X_y=True)
    )
    X, title = X / X.std(), f"{'blobs' if rows else 'digits'}, {len(y):,} × {X.shape[1]}"
    ours, found = timed(lambda: qpsvm.solve(soft_margin(kernel, X), X, y, multiclass="ovo"))
    theirs, peer = timed(lambda: SVC(kernel=kernel, gamma="auto").fit(X, y))
    if found.status != "optimal":
        raise SystemExit(f"{title}: {found.message}")
    same = f"{np.mean(found.predict(X) == peer.predict(X)):.2%}"
    return theirs / ours, [title, kernel, same, f"{ours:.3f}", f"{theirs:.3f}"]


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


def path_line(name: str, kernel: str) -> tuple[float, list[str]]:
    title, X, y = data_set(name)
    formulation = soft_margin(kernel, X)
    ours, path = timed(lambda: qpsvm.path(formulation, X, y))
    if not path.complete:
        raise SystemExit(f"{title}: {path.message}")
    count = len(path.breakpoints)
    sample = path.breakpoints[:: 1 + count // BRUTE_FORCE_ROWS]
    seconds, _ = timed(lambda: [qpsvm.solve(formulation.with_params(C=C), X, y) for C in sample])
    theirs = seconds * count / len(sample)
    return theirs / ours, [title, kernel, f"{count:,}", f"{ours:.3f}", f"{theirs:.2f}"]


def ratios(name: str, header: list[str], lines: list[tuple[float, list[str]]]) -> str:
    rows = ([*cells, f"{ratio:,.1f}×"] for ratio, cells in lines)
    link = linked_table(name, ["Data", "Kernel", *header, "Speed-up"], rows)
    means = (
        f"{geometric_mean(ratio for ratio, cells in lines if cells[1] == kernel):,.1f}× {kernel}"
        for kernel in dict.fromkeys(cells[1] for _, cells in lines)
    )
    return f"{', '.join(means)} ({link})"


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
    tuned = ratios("tune", ["C, ours / theirs", "tune", "GridSearchCV"], tunings)
    left_out = ratios("loocv", ["Errors", "Bound", "Refits", "loocv", "Brute force"], leavings)
    paths = [path_line(*each) for each in (*linear, *rbf)]
    followed = ratios("whole-path", ["Breakpoints", "path", "A solve at each"], paths)
    grids = ratios(
        "grid",
        ["Error, ours / theirs", "tune", "GridSearchCV"],
        [grid_line(name) for name, _ in rbf],
    )
    pairs = [pairs_line(rows, kernel) for kernel in ("linear", "rbf") for rows in (0, 10_000)]
    paired = ratios("pairs", ["Same predictions", "solve", "SVC"], pairs)
    return (
        f"- The whole `path` against a solve at each breakpoint: {followed}.\n"
        f"- `tune` against `GridSearchCV` over `SVC`, with {len(CS)} values of C and five folds: "
        f"{tuned}.\n- The same with five values each of C and γ: {grids}.\n"
        f'- `multiclass="ovo"` against `SVC`: {paired}. On digits with an RBF kernel it is '
        f"{pairs[2][0]:.2f}×.\n"
        f"- `loocv` against a cold solve for each row, timed on {BRUTE_FORCE_ROWS} rows: "
        f"{left_out}.\n- {estimator_overhead()}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        write_section("studies", section())
