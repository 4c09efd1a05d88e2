"""Many answers to one problem, judged together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from formulations.errors import InputError
from qpsvm import text
from qpsvm.auditing.answer_files import Entry
from qpsvm.auditing.judge import Judge
from qpsvm.auditing.verdict import Verdict, percent, require_decimals, verdict_on

_FIELDS = ("ok", "verdict", "excess", "distance", "changed_predictions", "diagnosis")


@dataclass(frozen=True, eq=False, repr=False)
class Marks(text.Printed):
    """Each candidate's name with its verdict, or with the reason that it could not be judged."""

    judge: Judge
    rows: tuple[tuple[str, Verdict | str], ...]

    @property
    def passed(self) -> int:
        return sum(isinstance(found, Verdict) and found.ok for _, found in self.rows)

    @property
    def ok(self) -> bool:
        return self.passed == len(self.rows)

    def to_dict(self) -> dict[str, Any]:
        table = [{"name": name, **_line(found)} for name, found in self.rows]
        about = {"formulation": self.judge.title, "label_name": self.judge.data.label_name}
        return {**about, "ok": self.ok, "table": table}

    def __str__(self) -> str:
        lines: list[Sequence[Any]] = [("candidate", "verdict", "excess", "distance", "changed", "")]
        for name, found in self.rows:
            _, verdict, excess, distance, changed, why = _line(found).values()
            lines.append((name, verdict, percent(excess), text.cell(distance, 3), changed, why))
        title = f"{self.judge.title} on {self.judge.data.summary}"
        return f"{title}\n{text.table(lines)}\n{self.passed} of {len(self.rows)} are optimal."


def mark(judge: Judge, entries: Sequence[Entry], decimals: int | None) -> Marks:
    require_decimals(decimals)

    def judged(entry: Entry) -> Verdict | str:
        if isinstance(entry.answer, str):
            return entry.answer
        try:
            return verdict_on(judge, entry.answer, decimals)
        except InputError as error:
            return str(error)

    return Marks(judge, tuple((entry.name, judged(entry)) for entry in entries))


def _line(found: Verdict | str) -> dict[str, Any]:
    if isinstance(found, str):
        return dict.fromkeys(_FIELDS) | {"ok": False, "verdict": "unreadable", "diagnosis": found}
    return {name: getattr(found, name) for name in _FIELDS}
