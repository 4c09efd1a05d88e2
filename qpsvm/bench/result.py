"""A finished benchmark, and the tables drawn from its rows."""

from __future__ import annotations

import csv
import math
import os
from collections import Counter
from dataclasses import asdict, astuple, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm import text
from qpsvm.atomic import replacing
from qpsvm.bench.machine import Machine
from qpsvm.bench.row import Outcome, Row

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS_PRINTED = 60
_MOST_NOTES = 12
_LEVELS = {"1e-3": 1e-3, "1e-6": 1e-6, "1e-9": 1e-9}


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark(text.Printed):
    rows: tuple[Row, ...]
    machines: tuple[Machine, ...]
    resumed: int  # how many of the rows were found in the store

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each cell, with the fields of `Row` as its columns."""
        import pandas as pd

        return pd.DataFrame([asdict(row) | {"outcome": str(row.outcome)} for row in self.rows])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A line for each solver and accuracy, over the problems that the solver can pose."""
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
                }
            )
        return pd.DataFrame(lines)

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
        tables = {"table": self.table, "summary": self.summary, "honesty": self.honesty}
        records = {name: frame.to_dict("records") for name, frame in tables.items()}
        return records | {"machines": list(map(asdict, self.machines)), "resumed": self.resumed}

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(each.name for each in fields(Row))
            for row in self.rows:
                cells = (None if value != value else value for value in astuple(row))  # NaN
                writer.writerow(map(text.spreadsheet_safe, cells))

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """One self-contained page, with performance profiles and time against error and size."""
        from qpsvm.display.bench_page import write_benchmark_page

        write_benchmark_page(self, path)

    def __str__(self) -> str:
        parts = []
        if len(self.rows) <= _MOST_ROWS_PRINTED:
            parts.append(text.table(cell_lines(self.rows), keys=4))
        parts.append(f"{SUMMARY_CAPTION}\n{text.table(frame_lines(self.summary), keys=2)}")
        parts.append(f"{HONESTY_CAPTION}\n{text.table(frame_lines(self.honesty), keys=2)}")
        if notes := self._notes():
            parts.append("\n".join(notes))
        return "\n\n".join(parts)

    def _grouped(self) -> dict[tuple[str, str], list[Row]]:
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            groups.setdefault((accuracy_label(row.accuracy), row.solver), []).append(row)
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


SUMMARY_CAPTION = "Time, with every cell that was not solved charged the time limit:"
HONESTY_CAPTION = "How often a solver's claim (optimal, or not separable) was true:"


def accuracy_label(accuracy: float) -> str:
    if math.isnan(accuracy):
        return "defaults"
    return np.format_float_scientific(accuracy, trim="-", exp_digits=1)


def frame_lines(frame: pd.DataFrame) -> list[list[Any]]:
    """A header and rows for people to read."""
    header = [name.replace("_", " ") for name in frame.columns]
    return [header, *([_brief(value) for value in line] for line in frame.itertuples(index=False))]


def cell_lines(rows: tuple[Row, ...]) -> list[list[Any]]:
    """A header and the main facts of each cell."""
    header = "data formulation accuracy solver outcome seconds spread compile MB error status"
    lines: list[list[Any]] = [header.split()]
    for row in rows:
        half_range = (row.max_seconds - row.min_seconds) / 2 / row.measured_seconds
        spread = f"±{half_range:.0%}" if row.runs > 1 else None
        figures = (row.measured_seconds, spread, row.compile_seconds, round(row.peak_memory_mb, 1))
        names = (row.data, row.formulation, accuracy_label(row.accuracy), row.solver, row.outcome)
        lines.append([*names, *map(_brief, figures), text.small(row.error), row.status or None])
    return lines


def _brief(value: Any) -> str:
    return text.cell(value, 3)
