"""Measure which formulation suits which solver on which shape of data, for docs/performance.md."""

import argparse

from sections import linked_table, write_section

import qpsvm
from qpsvm.bench.row import Outcome, Row
from qpsvm.cli.bench import showing_progress

SHAPES = {
    "small": ("overlapping", 200, 10),
    "tall": ("overlapping", 3000, 10),
    "wide": ("overlapping", 60, 1000),
    "square": ("overlapping", 250, 200),
    "sparse": ("sparse", 600, 5000),
    "badly scaled": ("badly-scaled", 500, 10),
}
SOLVERS = ("clarabel", "piqp", "osqp", "scs", "highs")
ACCURACY = 1e-6


def three_ways(data: qpsvm.Dataset) -> dict[str, qpsvm.Formulation]:
    hinge = qpsvm.RegularizedHinge(qpsvm.lam_from_C(1.0, data.n))
    return {each.name: each for each in (qpsvm.SoftMargin(), qpsvm.SoftMarginDual(), hinge)}


def section(result: qpsvm.Benchmark) -> str:
    lines: dict[tuple[str, str], list[Row]] = {}
    for row in result.rows:
        lines.setdefault((f"{row.data}, {row.n:,} × {row.d:,}", row.solver), []).append(row)
    names = dict.fromkeys(row.formulation for row in result.rows)
    link = linked_table(
        "formulations-by-solver",
        ("Data", "Solver", *names),
        ([*place, *map(shown, rows)] for place, rows in lines.items()),
    )
    return f"Milliseconds to a true error of 1e-6: {link}."


def shown(row: Row) -> str:
    if row.outcome is Outcome.LIMIT:
        return f"> {1000 * row.time_limit:,.0f}"
    if row.outcome is not Outcome.SOLVED:
        return row.outcome
    return f"{1000 * row.seconds:,.{int(row.seconds < 0.1)}f}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", type=float, default=1.0, help="seconds for one solve")
    parser.add_argument("--jobs", type=int, default=1, help="cells at a time")
    options = parser.parse_args(arguments)
    with showing_progress() as progress:
        result = qpsvm.benchmark(
            {name: qpsvm.generate(*shape) for name, shape in SHAPES.items()},
            three_ways,
            SOLVERS,
            accuracy=ACCURACY,
            time_limit=options.time_limit,
            long_run=0.2,
            jobs=options.jobs,
            progress=progress,
        )
    print(written := section(result))
    write_section("formulations-by-solver", written)


if __name__ == "__main__":
    main()
