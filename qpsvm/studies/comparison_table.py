"""The printed table of a comparison. It is laid out beforehand, so rows can show as they finish."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from formulations.formulation import Formulation
from qpsvm import text
from qpsvm.core.report import Report
from qpsvm.core.solution import Solution
from qpsvm.studies.groups import common_objective, shown_status

WIDTH = 100
_LONGEST_LABEL = 30


@dataclass(frozen=True)
class Cell:
    """One solve of a comparison. A baseline is in no group."""

    formulation: Formulation
    solver: str
    group: str | None


@dataclass(frozen=True)
class _Column:
    title: str
    width: int
    value: Callable[[Solution], Any]
    meaning: str = ""


def _gap(report: Report | None) -> str:
    return text.cell(None) if report is None else f"{report.gap:.0e}" if report.gap else "0"


class Layout:
    def __init__(self, cells: Sequence[Cell], n: int) -> None:
        labels = _labels([each.formulation for each in cells])
        self._keys = [("", "formulation", "solver")]
        self._keys += [
            (c.group or "–", its, c.solver) for c, its in zip(cells, labels, strict=True)
        ]
        self._key_widths = [max(map(len, column)) for column in zip(*self._keys, strict=True)]
        count = max(len(str(n)), 4)
        columns = [
            _Column("status", 13, shown_status),
            _Column("objective", 11, lambda s: s.objective, "in the formulation's own units"),
            _Column("common", 11, common_objective, "in the units that its problem's rows share"),
            _Column("SVs", count, lambda s: s.support_count, "support vectors"),
            _Column("rows", count, lambda s: s.rows_seen, "how many rows the solver was given"),
            _Column("raw", 5, lambda s: _gap(s.raw_kkt), "the gap of the solver's own answer"),
            _Column("gap", 5, lambda s: _gap(s.kkt), "the relative duality gap after the polish"),
            _Column("ms", 5, lambda s: round(1e3 * s.seconds), "the solve, without shared work"),
        ]
        room = min(WIDTH, text.screen_width()) - sum(width + 2 for width in self._key_widths) + 2
        for spare in ("common", "raw", "SVs"):
            if sum(each.width + 2 for each in columns) > room:
                columns = [each for each in columns if each.title != spare]
        self._columns = columns

    def values(self, place: int, solution: Solution | None) -> list[Any]:
        """The row at this place, counted from 1; or, for no solution, the header."""
        rest = (c.title if solution is None else c.value(solution) for c in self._columns)
        return [*self._keys[place], *rest]

    def line(self, place: int, solution: Solution | None) -> str:
        widths = [*self._key_widths, *(each.width for each in self._columns)]
        cells = zip(self.values(place, solution), widths, strict=True)
        return "  ".join(text.cell(value).ljust(width) for value, width in cells).rstrip()

    @property
    def legend(self) -> str:
        meanings = (f"{each.title}: {each.meaning}." for each in self._columns if each.meaning)
        return " ".join(("Rows with one letter pose the same problem.", *meanings))


def _labels(formulations: Sequence[Formulation]) -> list[str]:
    """Each one's name, with the settings in which it differs from others of that name."""
    labels = []
    for formulation in formulations:
        namesakes = [each for each in formulations if each.name == formulation.name]
        distinct = [each for k, each in enumerate(namesakes) if each not in namesakes[:k]]
        settings = [
            f"{name}={text.cell(value, 4)}"
            for name, value in formulation.get_params().items()
            if len({repr(each.get_params().get(name)) for each in distinct}) > 1
        ]
        label, number = " ".join([formulation.name, *settings]), distinct.index(formulation)
        numbered = formulation.name[: _LONGEST_LABEL - 4] + f" #{number + 1}" * (len(distinct) > 1)
        labels.append((label, numbered, number))

    def is_clear(label: str) -> bool:
        owners = {number for its, _, number in labels if its == label}
        return len(label) <= _LONGEST_LABEL and len(owners) == 1

    return [text.printable(label if is_clear(label) else other) for label, other, _ in labels]
