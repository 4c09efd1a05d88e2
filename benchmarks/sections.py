"""Put measured figures into their marked section of docs/performance.md."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from formulations.errors import InputError
from qpsvm.atomic import replacing
from qpsvm.bench.machine import this_machine

PERFORMANCE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"


def write_section(name: str, text: str, page: Path = PERFORMANCE) -> None:
    """Replace what lies between `<!-- name:start -->` and `<!-- name:end -->`.

    A page that has neither mark gets the section at its end.
    """
    start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
    old = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
    if start not in old and end not in old:
        old += f"\n{start}\n{end}\n"
    if old.count(start) != 1 or old.count(end) != 1 or old.index(end) < old.index(start):
        raise InputError(f"{page} must have {start} once, and then {end} once")
    before, after = old[: old.index(start)], old[old.index(end) :]
    with replacing(page) as scratch:
        scratch.write_text(f"{before}{start}\n{text.strip()}\n{after}", encoding="utf-8")


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """A table whose first `left` columns are text and whose others are figures."""
    rule = ["---"] * left + ["--:"] * (len(header) - left)
    lines = ([cell.replace("|", "\\|") for cell in line] for line in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def linked_table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a long table to docs/figures, and give the link that stands for it on the page."""
    path = PERFORMANCE.with_name("figures") / f"{name}.csv"
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        lines = ([cell.strip("`*") for cell in line] for line in (header, *rows))
        csv.writer(stream, lineterminator="\n").writerows(lines)
    return f"[{path.name}](figures/{path.name})"


def this_machine_line() -> str:
    """The hardware and the versions, without the host's name."""
    machine = this_machine()
    return f"{machine.hardware}. {machine.versions}."
