"""A benchmark as one self-contained HTML page."""

from __future__ import annotations

import os
from collections.abc import Iterator

from qpsvm.bench import result, tables
from qpsvm.bench.result import Benchmark
from qpsvm.bench.row import Outcome
from qpsvm.display import page
from qpsvm.display.bench_plots import KINDS, benchmark_figure


def write_benchmark_page(benchmark: Benchmark, path: str | os.PathLike[str]) -> None:
    page.write_page(path, "qpsvm benchmark", _parts(benchmark))


def _parts(benchmark: Benchmark) -> Iterator[str]:
    first, table = benchmark.rows[0], benchmark.table
    yield page.paragraph(
        f"{len(table)} cells. Threads for each solver: {first.threads}. Time limit: "
        f"{first.time_limit:g} s. The error is the objective above the verified optimum, relative, "
        "recomputed from what the solver returned. A cell is solved if its error is within the "
        "accuracy asked for; at the solver's defaults, within 1e-6."
    )
    for title, caption, frame in (
        ("Summary", result.SUMMARY_CAPTION, benchmark.summary),
        ("Was the status true?", result.HONESTY_CAPTION, benchmark.honesty),
    ):
        header, *lines = tables.frame_lines(frame)
        yield from (page.heading(title), page.paragraph(f"{caption}:"), page.table(header, lines))

    for kind, (title, caption, _) in KINDS.items():
        if (table.outcome != Outcome.UNSUPPORTED).any():
            picture = page.picture(benchmark_figure(benchmark, kind), title)
            yield from (page.heading(title), page.paragraph(caption), picture)

    yield page.heading("Versions and hardware")
    for machine in benchmark.machines:
        yield page.paragraph(f"{machine.host}: {machine.hardware}. {machine.versions}.")
    header, *lines = tables.cell_lines(benchmark.rows, in_full=True)
    yield from (page.heading("Every cell"), page.table(header, lines))
