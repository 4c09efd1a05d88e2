"""A solve or a comparison as one self-contained HTML page."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from formulations.base import Array
from qpsvm import text
from qpsvm.core.report import largest
from qpsvm.core.solution import Solution
from qpsvm.display import page
from qpsvm.display.panels import comparison_figure, solution_figure

if TYPE_CHECKING:
    from qpsvm.studies.compare import Comparison

_MOST_LINES = 100


def write_solution_report(solution: Solution, path: str | os.PathLike[str], source: str) -> None:
    title = text.printable(f"{solution.formulation.title}, on {source}")
    page.write_page(path, title, _solution_parts(solution))


def write_comparison_report(
    comparison: Comparison, path: str | os.PathLike[str], source: str
) -> None:
    title = text.printable(f"Formulations compared on {source}")
    page.write_page(path, title, _comparison_parts(comparison))


def _solution_parts(solution: Solution) -> Iterator[str]:
    yield from _about_data(solution)
    yield page.mathematics(solution.formulation.as_written(solution.data))
    status = f"{solution.status} ({solution.provenance})"
    yield page.table(("status", status), solution.facts())
    if solution.message:
        yield page.paragraph(solution.message)
    yield page.picture(solution_figure(solution), "The rows, with the boundary or the witness")
    if solution.kkt is not None:
        yield page.heading("The check")
        yield solution.kkt._repr_html_()
    if solution.theta is not None:
        yield from _coefficients(solution, solution.theta)
    if solution.witness is not None:
        yield from _witness(solution, solution.witness)
    elif solution.margins is not None:
        yield from _nearest_rows(solution, solution.margins)


def _comparison_parts(comparison: Comparison) -> Iterator[str]:
    yield from _about_data(comparison.solutions[0])
    yield page.heading(comparison.headline)
    for header, *lines in filter(None, (comparison.lines(), comparison.problem_lines())):
        yield page.table(header, lines)
    yield from map(page.paragraph, (*comparison.notes, comparison.legend))
    yield page.heading("Side by side")
    yield page.picture(comparison_figure(comparison), "A panel for each formulation")
    yield page.heading("The checks")
    for each in comparison.solutions:
        parts = [page.mathematics(each.formulation.as_written(each.data))]
        parts += [each.kkt._repr_html_()] if each.kkt else []
        parts += [page.paragraph(each.message)] if each.message else []
        yield page.folded(f"{each.formulation.title}, by {each.solver}: {each.status}", parts)


def _about_data(solution: Solution) -> Iterator[str]:
    return map(page.paragraph, (solution.data.summary, *solution.data.notes))


def _coefficients(solution: Solution, theta: Array) -> Iterator[str]:
    names = solution.data.feature_names
    named = names if names and len(names) == len(theta) else range(len(theta))
    columns = np.sort(largest(np.abs(theta), _MOST_LINES))
    yield page.heading("θ")
    if len(columns) < len(theta):
        yield page.paragraph(f"The largest {len(columns)} of {len(theta):,} coefficients.")
    yield page.table(("feature", "coefficient"), ((named[i], theta[i]) for i in columns))


def _witness(solution: Solution, weights: Array) -> Iterator[str]:
    data, rows = solution.data, np.flatnonzero(weights)
    lines = zip(
        data.row_numbers[rows], data.classes.decode(data.y[rows]), weights[rows], strict=True
    )
    yield page.heading("The witness")
    yield page.table(("row", "label", "weight"), lines)


def _nearest_rows(solution: Solution, margins: Array) -> Iterator[str]:
    rows = np.sort(largest(-margins, _MOST_LINES))
    frame = solution.points.iloc[rows].sort_values("margin", kind="stable").reset_index()
    yield page.heading("The rows, smallest margin first")
    if len(rows) < len(margins):
        yield page.paragraph(f"The first {len(rows)} of {len(margins):,}; --points lists them all.")
    yield page.table(list(frame.columns), frame.itertuples(index=False))
