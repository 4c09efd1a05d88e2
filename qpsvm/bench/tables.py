"""A benchmark's rows laid out for a terminal and for a paper."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from formulations.notation import latex_words
from qpsvm import text
from qpsvm.bench.row import Outcome, Row

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 100
Lines = list[list[str]]  # the header first
_MARKS = {Outcome.UNSUPPORTED: "--", Outcome.OUT_OF_MEMORY: "memory"}


def accuracy_label(accuracy: float) -> str:
    if math.isnan(accuracy):
        return "defaults"
    return np.format_float_scientific(accuracy, trim="-", exp_digits=1)


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each without its folders, unless two would then be the same."""
    found = {name: PurePath(name).name if "." in name else name for name in names}
    is_clear = len(set(found.values())) == len(found)
    return found if is_clear else {name: name for name in found}


def frame_lines(frame: pd.DataFrame) -> Lines:
    frame = frame.assign(solver=frame.solver.map(short_names(frame.solver)))
    header = [name.replace("_", " ") for name in frame.columns]
    return [header, *([*map(_brief, line)] for line in frame.itertuples(index=False))]


def cell_lines(rows: Sequence[Row], in_full: bool = False) -> Lines:
    """The main facts of each cell. A time that was charged stands beside the one it took."""
    data, solvers = (short_names(getattr(row, key) for row in rows) for key in ("data", "solver"))
    lines = []
    for row in rows:
        facts = {"data": data[row.data], "formulation": row.formulation}
        facts |= {"accuracy": accuracy_label(row.accuracy), "solver": solvers[row.solver]}
        took = None if row.outcome is Outcome.SOLVED else row.measured_seconds
        figures = {"outcome": row.outcome, "seconds": row.seconds, "took": took}
        figures |= {"error": text.small(row.error), "iterations": f"{row.iterations:.0f}"}
        if in_full:
            half_range = (row.max_seconds - row.min_seconds) / 2 / row.measured_seconds
            figures |= {"spread": f"±{half_range:.0%}" if row.runs > 1 else None}
            figures |= {"compile": row.compile_seconds, "MB": round(row.peak_memory_mb, 1)}
            figures |= {"primal residual": row.primal_residual, "dual residual": row.dual_residual}
            figures |= {"status": row.status, "verified": "yes" if row.verified else "no"}
            figures |= {"host": row.host, "message": row.message}
        lines.append(facts | {k: _brief(None if v == "nan" else v) for k, v in figures.items()})
    return [[*lines[0]], *([*map(text.printable, line.values())] for line in lines)]


def for_terminal(caption: str, lines: Lines, keep: Sequence[str]) -> str:
    """Within `WIDTH`. A column that is the same in every line is said once, above the table."""
    columns = {name: cells for name, *cells in zip(*lines, strict=True)}
    same = {k: v[0] for k, v in columns.items() if len(set(v)) == 1 < len(v) and k not in keep}
    said = ", ".join(f"{name} {value}" for name, value in same.items() if value != _brief(None))
    shown = [[name, *cells] for name, cells in columns.items() if name not in same]
    widths = [max(map(len, column)) for column in shown]
    while sum(widths) + 2 * len(widths) - 2 > WIDTH:
        widths[widths.index(max(widths))] -= 1
    cut = (
        [_cut(cell, most) for cell in column] for column, most in zip(shown, widths, strict=True)
    )
    heading = f"{caption} ({said}):" if said else f"{caption}:"
    return f"{fill(heading, WIDTH)}\n{text.table(zip(*cut, strict=True), keys=1)}"


def latex_table(rows: Sequence[Row]) -> str:
    """Problems by solvers, with a block for each accuracy."""
    data, solvers = (short_names(getattr(row, key) for row in rows) for key in ("data", "solver"))
    blocks: dict[str, dict[str, list[Row]]] = {}
    has_several = len({row.formulation for row in rows}) > 1
    for row in rows:
        problem = data[row.data] + f", {row.formulation}" * has_several
        blocks.setdefault(accuracy_label(row.accuracy), {}).setdefault(problem, []).append(row)
    lines = [rf"\begin{{tabular}}{{l{'r' * len(solvers)}}}", r"\toprule"]
    lines.append(_latex_line("Problem", map(_latex_text, solvers.values())))
    for accuracy, problems in blocks.items():
        aim = "at the defaults" if accuracy == "defaults" else f"to an error of {accuracy}"
        lines += [
            r"\midrule",
            rf"\multicolumn{{{len(solvers) + 1}}}{{l}}{{\emph{{Seconds {aim}}}}} \\",
        ]
        for problem, cells in problems.items():
            best = min((r.seconds for r in cells if r.outcome is Outcome.SOLVED), default=math.nan)
            lines.append(_latex_line(problem, (_latex_cell(row, best) for row in cells)))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"


def _latex_line(head: str, cells: Iterable[str]) -> str:
    return " & ".join([f"{{{_latex_text(head)}}}", *cells]) + r" \\"


def _latex_text(words: str) -> str:
    return latex_words(text.printable(words))


def _latex_cell(row: Row, best: float) -> str:
    if row.outcome is not Outcome.SOLVED:
        return _MARKS.get(row.outcome, row.outcome)
    shown = np.format_float_positional(row.seconds, 3, fractional=False, trim="-")
    return rf"\textbf{{{shown}}}" if row.seconds == best else shown


def _cut(cell: str, most: int) -> str:
    """In the middle, since names tend to differ at their ends."""
    return cell if len(cell) <= most else f"{cell[: (most - 1) // 2]}…{cell[-(most // 2) :]}"


def _brief(value: Any) -> str:
    return text.cell(value, 3)
