"""Time `compare` and users' own formulations against plain cvxpy, for docs/performance.md.

python benchmarks/declared.py [FOLDER]
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import cvxpy as cp
import numpy as np
from data_sets import data_sets, generated, is_sparse_text
from sections import linked_table, write_section
from timing import duration, timed

import qpsvm
from formulations.model import Model
from qpsvm import Dataset

MANY_ROWS = 50_000
MOST_BUILT_ROWS = 20_000
RADIUS = 0.1


class Elastic(qpsvm.Custom):
    def penalty(self, theta: cp.Expression) -> cp.Expression:
        return cp.norm1(theta) / 2 + cp.sum_squares(theta) / 2


class GroupLasso(qpsvm.Custom):
    def penalty(self, theta: cp.Expression) -> cp.Expression:
        return sum(cp.norm(theta[first : first + 4]) for first in range(0, theta.size, 4))


class Robust(qpsvm.Custom):
    def build(self, m: Model) -> tuple[cp.Expression, dict[str, cp.Constraint]]:
        slack = cp.Variable(m.n, nonneg=True)
        margin = m.margins - RADIUS * cp.norm(m.theta) >= 1 - slack
        return cp.sum_squares(m.theta) / 2 + cp.sum(slack), {"margin": margin}


def plain_cvxpy(data: Dataset, penalty: Callable, radius: float = 0.0) -> float:
    """The problem as a user would write it without qpsvm, on Clarabel at its defaults."""
    theta, theta0, slack = cp.Variable(data.d), cp.Variable(), cp.Variable(data.n, nonneg=True)
    margins = cp.multiply(data.y, data.X @ theta + theta0)
    margins = margins - radius * cp.norm(theta) if radius else margins
    cost = penalty(theta) + cp.sum(slack)
    return cp.Problem(cp.Minimize(cost), [margins >= 1 - slack]).solve("CLARABEL")


def named(name: str, data: Dataset) -> list[str]:
    return [name, f"{data.n:,} × {data.d:,}"]


def compare_table(sets: dict[str, Dataset]) -> str:
    lines = []
    for name, data in sets.items():
        plain, _ = timed(partial(plain_cvxpy, data, qpsvm.Custom().penalty), 3)
        ours, found = timed(partial(qpsvm.compare, data), 3)
        verified = np.isin(found.table.status, ["optimal", "not_separable"]).sum()
        figures = [duration(plain), duration(ours), f"{ours / plain:.2g}", f"{verified} of 10"]
        lines.append([*named(name, data), *figures])
    header = ["Data", "n × d", "One plain solve", "`compare`", "Ratio", "Verified"]
    whole = sum(line[-1] == "10 of 10" for line in lines)
    link = linked_table("compare", header, lines)
    return f"All ten rows are verified on {whole} of {len(lines)} data sets: {link}."


def own_table(
    title: str, sets: dict[str, Dataset], own: list[qpsvm.Custom], radius: float = 0.0
) -> str:
    lines, ratios = [], []
    for name, data in sets.items():
        for formulation in own:
            plain, _ = timed(partial(plain_cvxpy, data, formulation.penalty, radius), 3)
            ours, found = timed(partial(qpsvm.solve, formulation, data), 3)
            ratios.append(plain / ours)
            figures = [duration(plain), duration(ours), f"{ratios[-1]:.3g}×", str(found.status)]
            lines.append([formulation.name, *named(name, data), *figures])
    header = ["Formulation", "Data", "n × d", "Plain cvxpy", "`solve`", "Speed-up", "Status"]
    summary = f"Geometric mean {geometric_mean(ratios):.3g}×, worst {min(ratios):.3g}×"
    return f"{summary}: {linked_table(title, header, lines)}."


def main(folder: Path | None) -> None:
    sets = {name: data for name, data in data_sets(folder, []).items() if not is_sparse_text(data)}
    real = {name: data for name, data in sets.items() if ":" not in name}
    large = {name: data for name, data in sets.items() if data.n >= MANY_ROWS}
    moderate = {name: data for name, data in real.items() if data.n <= MOST_BUILT_ROWS}
    qpsvm.warm_up()
    write_section("compare", compare_table(real))
    million, own = generated("overlapping", 10**6, 20), [Elastic(), GroupLasso()]
    times = (duration(timed(partial(qpsvm.solve, each, million), 3)[0]) for each in own)
    largest = f"A million generated rows of 20 columns take {' and '.join(times)}."
    write_section("own-penalty", f"{own_table('own-penalty', large, own)}\n{largest}")
    write_section("own-build", own_table("own-build", moderate, [Robust()], RADIUS))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
