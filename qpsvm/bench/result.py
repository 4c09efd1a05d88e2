"""A finished benchmark, and the tables drawn from its rows."""

from __future__ import annotations

import csv
import math
import os
from collections import Counter
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from operator import attrgetter
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.bench import tables
from qpsvm.bench.machine import Machine
from qpsvm.bench.row import Outcome, Point, Row

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_ROWS_PRINTED = 60
_MOST_NOTES = 12
_SHIFT = 0.01  # seconds, so that differences among the quickest solves count for little
_COLUMNS = [each.name for each in fields(Row) if each.name != "trace"]
_BRIEF_NAMES = {"geometric_mean_seconds": "geometric mean", "shifted_geometric_mean": "shifted"}
_LEVELS = {"1e-3": 1e-3, "1e-6": 1e-6, "1e-9": 1e-9}


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(text.Printed):
    """A finished benchmark.

    Attributes:
        table: A DataFrame with a line for each cell. Its columns are the attributes of `Row`.
        summary: For each solver, the cells solved and two means of `seconds`. The geometric mean
            is over the problems that it can pose. The shifted one charges the limit for the
            others, and adds 10 ms to each time and takes it off the mean. `relative` is that over
            the best solver's.
        honesty: How often each solver's own status was true.
        traces: The true error against time, of the iterates or of the solve at each tolerance.
    """

    rows: tuple[Row, ...]
    machines: tuple[Machine, ...]
    resumed: int  # how many of the rows were found in the store

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each cell, with the fields of `Row` as its columns."""
        import pandas as pd

        lines = [vars(row) | {"outcome": str(row.outcome)} for row in self.rows]
        return pd.DataFrame(lines, columns=_COLUMNS)

    @cached_property
    def traces(self) -> pd.DataFrame:
        """The true error against time: of the iterates, or of the solve at each tolerance tried."""
        import pandas as pd

        keys = ("data", "formulation", "solver", "accuracy")
        lines = [[*attrgetter(*keys)(row), *point] for row in self.rows for point in row.trace]
        frame = pd.DataFrame(lines, columns=[*keys, *Point._fields])
        return frame.astype(dict.fromkeys(Point._fields, float))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A line for each solver and accuracy. `relative` is its shifted mean over the best one."""
        import pandas as pd

        lines = []
        for (accuracy, solver), rows in self._grouped().items():
            posed = [row for row in rows if row.outcome is not Outcome.UNSUPPORTED]
            errors = [row.error for row in posed if not math.isnan(row.error)]
            logs = np.log([row.seconds for row in posed])
            lines.append(
                {
                    "accuracy": accuracy,
                    "solver": solver,
                    "posed": len(posed),
                    "solved": sum(row.outcome is Outcome.SOLVED for row in posed),
                    "geometric_mean_seconds": float(np.exp(logs.mean())) if posed else math.nan,
                    "worst_error": max(errors, default=math.nan),
                    "shifted_geometric_mean": _shifted_mean(rows),
                }
            )
        frame = pd.DataFrame(lines)
        means = frame.shifted_geometric_mean
        return frame.assign(relative=means / means.groupby(frame.accuracy).transform("min"))

    @cached_property
    def honesty(self) -> pd.DataFrame:
        """How often each solver's own status was true, and how accurate it was when it claimed."""
        import pandas as pd

        lines = []
        for (accuracy, solver), rows in self._grouped().items():
            claims = [row for row in rows if row.status_true is not None]
            within = {
                f"within_{name}": sum(row.error <= level for row in claims)
                for name, level in _LEVELS.items()
            }
            lines.append(
                {
                    "accuracy": accuracy,
                    "solver": solver,
                    "claims": len(claims),
                    "true": sum(bool(row.status_true) for row in claims),
                    **within,
                    "verified": sum(row.verified for row in claims),
                }
            )
        return pd.DataFrame(lines)

    def to_dict(self) -> dict[str, Any]:
        names = ("table", "summary", "honesty", "traces")
        records = {name: getattr(self, name).to_dict("records") for name in names}
        return records | {"machines": list(map(asdict, self.machines)), "resumed": self.resumed}

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table."""
        with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            for row in self.rows:
                cells = map(text.spreadsheet_safe, attrgetter(*_COLUMNS)(row))
                writer.writerow(each if each == each else None for each in cells)  # NaN is blank

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """One self-contained page, with every kind of picture and every cell."""
        from qpsvm.display.bench_page import write_benchmark_page

        write_benchmark_page(self, path)

    def plot(self, kind: str = "profile") -> Figure:
        """Draw "profile", "convergence" (of up to 36 problems), "scaling" or "accuracy"."""
        from qpsvm.display.bench_plots import benchmark_figure

        return benchmark_figure(self, kind, on_screen=True)

    def to_latex(self) -> str:
        """Seconds for problems by solvers, with the best in bold. It needs the package booktabs."""
        return tables.latex_table(self.rows)

    def __str__(self) -> str:
        parts, keep = [], ("solver", "solved", "true", "outcome", "seconds", "error")
        if len(self.rows) <= _MOST_ROWS_PRINTED:
            parts.append(tables.for_terminal("Each cell", tables.cell_lines(self.rows), keep))
        brief = self.summary.rename(columns=_BRIEF_NAMES)
        for caption, frame in ((SUMMARY_CAPTION, brief), (HONESTY_CAPTION, self.honesty)):
            parts.append(tables.for_terminal(caption, tables.frame_lines(frame), keep))
        if notes := self._notes():
            parts.append(
                "\n".join(fill(each, tables.WIDTH, subsequent_indent="  ") for each in notes)
            )
        return "\n\n".join(parts)

    def _grouped(self) -> dict[tuple[str, str], list[Row]]:
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            groups.setdefault((tables.accuracy_label(row.accuracy), row.solver), []).append(row)
        modes = list(dict.fromkeys(mode for mode, _ in groups))
        return dict(sorted(groups.items(), key=lambda group: modes.index(group[0][0])))

    def _notes(self) -> list[str]:
        explained = (row for row in self.rows if row.outcome not in (Outcome.LIMIT, Outcome.OUTRUN))
        counts = Counter((row.solver, row.outcome, row.message) for row in explained if row.message)
        notes = [
            text.printable(f"{solver}, {outcome} ({count}×): {message}")
            for (solver, outcome, message), count in counts.most_common(_MOST_NOTES)
        ]
        if len(counts) > _MOST_NOTES:
            notes.append(f"{len(counts) - _MOST_NOTES} more are in the table's message column.")
        if self.resumed:
            notes.append(f"{self.resumed} of {len(self.rows)} rows are from an earlier run.")
        return notes


SUMMARY_CAPTION = "Time, with every cell that was not solved charged the time limit"
HONESTY_CAPTION = "How often a solver's claim, of optimal or not separable, was true"


def _shifted_mean(rows: list[Row]) -> float:
    """Over every problem, so that all solvers are compared on the same ones."""
    seconds = [row.time_limit if math.isnan(row.seconds) else row.seconds for row in rows]
    return float(np.exp(np.log(np.add(seconds, _SHIFT)).mean())) - _SHIFT
