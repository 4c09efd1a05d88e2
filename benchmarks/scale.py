"""Time the native solver on large and degenerate data, and its paths, for docs/performance.md.

python benchmarks/scale.py [FOLDER]
"""

import sys
import tracemalloc
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from data_sets import data_sets
from sections import linked_table, markdown_table, write_section
from timing import duration, timed

import qpsvm
from formulations.base import Array
from qpsvm.solvers.cvxpy.quirks import solver_options

SOFT = qpsvm.SoftMargin()
PATH_CS = np.logspace(-3, 2, 20)


def verified(formulation: qpsvm.Formulation, X: Array, y: Array) -> qpsvm.Solution:
    solution = qpsvm.solve(formulation, X, y, solver="native")
    if solution.status != "optimal":
        sys.exit(f"Not verified:\n{solution}")
    return solution


def size_line(n: int, d: int) -> list[str]:
    X, y = qpsvm.generate("overlapping", n, d)
    product, _ = timed(partial(np.matmul, X, np.ones(d)), runs=9)
    seconds, found = timed(partial(verified, SOFT, X, y))
    answer: dict[str, Any] = {"theta": found.theta, "theta0": found.theta0, "alpha": found.alpha}
    checking, _ = timed(lambda: qpsvm.check(SOFT, X, y, **answer).ok)
    tracemalloc.start()
    verified(SOFT, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    ratios = [f"{seconds / product:.0f}", f"{checking / product:.1f}", f"{peak / X.nbytes:.2f}"]
    return [f"{n:,} × {d}", duration(seconds), f"{1e9 * seconds / n:.0f}", *ratios]


def degenerate_line(d: int, n: int = 100_000) -> list[str]:
    X, y = qpsvm.generate("overlapping", n, d)
    ordinary, _ = timed(partial(verified, SOFT, X, y))
    rare = np.where(np.random.default_rng(0).random(n) < 0.1, 1.0, -1.0)
    zero, found = timed(partial(verified, SOFT, X, rare))
    if found.theta_norm:
        sys.exit("The random labels were meant to give θ = 0.")
    hard, _ = timed(partial(verified, qpsvm.HardMargin(), *qpsvm.generate("separable", n, d)))
    others = (f"{duration(each)} ({each / ordinary:.1f}×)" for each in (zero, hard))
    return [f"{n:,} × {d}", duration(ordinary), *others]


def path_line(name: str, data: qpsvm.Dataset) -> tuple[float, list[str]]:
    solves = (partial(verified, qpsvm.SoftMargin(C), data.X, data.y) for C in PATH_CS)
    singles = [timed(solve, runs=3 if data.X.size < 1e5 else 1)[0] for solve in solves]
    seconds, path = timed(partial(qpsvm.path, data.X, data.y, PATH_CS), runs=3)
    if any(each.status != "optimal" for each in path):
        sys.exit(f"Not verified:\n{path}")
    ratio = seconds / max(singles)
    times = map(duration, (max(singles), sum(singles), seconds))
    return ratio, [name, *times, f"{ratio:.1f}"]


def overhead_line(solver: str, n: int) -> list[str]:
    X, y = qpsvm.generate("overlapping", n, 20)
    options = solver_options(solver, 1e-7)
    bare, _ = timed(lambda: qpsvm.declare(SOFT, X, y).problem.solve(solver.upper(), **options), 15)
    ours, _ = timed(lambda: qpsvm.solve(SOFT, X, y, solver=solver, tol=1e-6, polish=False), 15)
    return [solver, f"{n:,} × 20", duration(bare), duration(ours), f"{ours / bare:.2f}"]


def main() -> None:
    qpsvm.warm_up()
    sizes = [(1_000_000, 50), (100_000, 20), (1_000_000, 20), (10_000_000, 20)]
    columns = ["Data", "Solve", "ns a row", "Solve / `X @ v`", "Check / `X @ v`", "Memory / X"]
    kinds = ["Data", "Ordinary", "θ* = 0", "Hard margin"]
    degenerate = linked_table("degenerate", kinds, map(degenerate_line, (5, 20, 50)))
    tables = [
        markdown_table(columns, [size_line(*size) for size in sizes]),
        f"With θ* = 0, and for the hard margin: {degenerate}.",
    ]
    write_section("scale", "\n\n".join(tables))

    overheads = [overhead_line(solver, n) for solver in ("clarabel", "osqp") for n in (200, 2000)]
    columns = ["Solver", "Data", "cvxpy", "`solve`", "Ratio"]
    write_section("overhead", linked_table("overhead", columns, overheads))

    sets = data_sets(Path(sys.argv[1]) if sys.argv[1:] else None, [])
    ratios, lines = zip(*(path_line(*each) for each in sets.items()), strict=True)
    within = sum(ratio <= 5 for ratio in ratios)
    summary = (
        f"The geometric mean is {geometric_mean(ratios):.1f} slowest solves; "
        f"{within} of {len(ratios)} data sets take at most 5"
    )
    columns = ["Data", "Slowest solve", "All 20, cold", "`path`", "`path` / slowest"]
    write_section("paths", f"{summary}: {linked_table('paths', columns, lines)}.")


if __name__ == "__main__":
    main()
