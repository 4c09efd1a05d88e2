"""Run the quick suite on the open solvers, for docs/performance.md."""

from sections import PERFORMANCE, markdown_table, this_machine_line, write_section

import qpsvm
from qpsvm.cli.bench import showing_progress
from qpsvm.display.bench_plots import benchmark_figure
from qpsvm.display.canvas import write_figure

SOLVERS = ("native", "qp-clarabel", "qp-piqp", "qp-osqp", "qp-scs", "qp-highs", "libsvm")


def main() -> None:
    with showing_progress() as progress:
        result = qpsvm.benchmark(solvers=SOLVERS, progress=progress)
    summary, false = result.summary, result.honesty.eval("claims - true")
    header = ["Solver", *(f"To {each}" for each in summary.accuracy.unique()), "False claims"]
    lines = (
        [
            f"`{solver}`",
            *(f"{row.solved} of {row.posed}, {row.relative:,.0f}×" for row in rows.itertuples()),
            str(false[rows.index].sum()),
        ]
        for solver, rows in summary.groupby("solver", sort=False)
    )
    section = f"{markdown_table(header, lines)}\n\n{this_machine_line()}"
    write_section("suite", section)
    write_figure(
        benchmark_figure(result, "profile"), PERFORMANCE.with_name("figures") / "suite.svg"
    )


if __name__ == "__main__":
    main()
