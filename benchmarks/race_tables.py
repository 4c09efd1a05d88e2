"""The results of one race, as Markdown."""

from dataclasses import dataclass
from statistics import geometric_mean

from sections import machine_lines, markdown_table

from qpsvm import Benchmark, text
from qpsvm.bench.row import Outcome, Row

ACCURACY = 1e-6


@dataclass(frozen=True)
class Results:
    """Formulations are labelled with C and then their name, as in "0.01 soft"."""

    ours: Benchmark
    peers: Benchmark
    defaults: Benchmark
    texts: list[str]  # the data sets that are sparse text
    long_run: float


@dataclass(frozen=True)
class Heat:
    """One data set at one C. If no peer solved it, `peer` is one of them, at the time limit."""

    ours: Row
    peer: Row

    @property
    def speedup(self) -> float:
        return self.peer.seconds / self.ours.seconds

    @property
    def timed_out(self) -> bool:
        return self.peer.outcome is not Outcome.SOLVED

    @property
    def lost(self) -> bool:
        return self.ours.outcome is not Outcome.SOLVED or (self.speedup < 1 and not self.timed_out)

    @property
    def verdict(self) -> str:
        if self.ours.outcome is not Outcome.SOLVED:
            return f"**loss: {self.ours.status or self.ours.outcome}**"
        figure = f"{'> ' if self.timed_out else ''}{_times(self.speedup)}"
        return f"**{figure} loss**" if self.lost else figure


def heats(results: Results) -> list[Heat]:
    rivals: dict[tuple[str, str], list[Row]] = {}
    for row in results.peers.rows:
        rivals.setdefault((row.data, _cost(row)), []).append(row)
    return [
        Heat(ours, min(rivals[ours.data, _cost(ours)], key=_placing)) for ours in results.ours.rows
    ]


def race_section(name: str, about: str, results: Results) -> str:
    run, sample = heats(results), results.peers.rows[0]
    groups = {"all": run}
    if results.texts:
        texts = [heat for heat in run if heat.ours.data in results.texts]
        groups[f"sparse text ({', '.join(results.texts)})"] = texts
    method = (
        f"{about} Peers: {', '.join(_solvers(results.peers))}, each at its loosest "
        f"tolerance that gives a true error of at most 1e-6; the fastest counts. Where none gets "
        f"there in {sample.time_limit:g} s, the limit counts, and the speed-up (marked >) is a "
        f"lower bound. Times are medians of 3 after a warm-up, or single runs beyond "
        f"{results.long_run:g} s. Threads for each solver: {sample.threads}. Solves at a time: "
        f"{_jobs(results.ours)} for qpsvm and {_jobs(results.peers)} for the peers. "
        f' "std" is standardized; a name with a colon is generated data.'
    )
    summary = markdown_table(
        (
            "Data",
            "Worst problem",
            "Problems",
            "Geometric mean",
            "Worst",
            "Losses",
            "No peer got there",
            "Geometric mean without those",
        ),
        (_summary(label, group) for label, group in groups.items()),
        left=2,
    )
    cells = markdown_table(
        ("Data", "Best peer", "n × d", "C", "qpsvm, s", "error", "peer, s", "error", "Speed-up"),
        map(_cells, run),
        left=2,
    )
    parts = (
        f"### Race {name}",
        method,
        summary,
        _folded(f"Every problem of race {name}", cells),
        _folded("Each peer at its defaults: seconds (error)", _defaults(results.defaults)),
        machine_lines(results.ours, results.peers, results.defaults),
    )
    return "\n\n".join(parts) + "\n"


def _summary(label: str, group: list[Heat]) -> list[str]:
    worst = min(group, key=lambda heat: heat.speedup)
    contested = [heat.speedup for heat in group if not heat.timed_out]
    return [
        label,
        f"{worst.ours.data}, C = {_cost(worst.ours)}",
        str(len(group)),
        _times(geometric_mean(heat.speedup for heat in group)),
        worst.verdict,
        str(sum(heat.lost for heat in group)),
        str(len(group) - len(contested)),
        _times(geometric_mean(contested)) if contested else "–",
    ]


def _cells(heat: Heat) -> list[str]:
    ours, peer = heat.ours, heat.peer
    winner = peer.solver + (", dual" if peer.formulation != ours.formulation else "")
    if peer.outcome is Outcome.MISSED:
        winner = f"none; {winner} missed in {peer.measured_seconds:.2g} s"
    elif heat.timed_out:
        winner = "none in time" if peer.outcome is Outcome.LIMIT else f"none: {peer.outcome}"
    return [
        ours.data,
        winner,
        f"{ours.n:,} × {ours.d:,}",
        _cost(ours),
        text.cell(ours.measured_seconds, 3),
        text.small(ours.error),
        f"{'> ' if heat.timed_out else ''}{peer.seconds:.3g}",
        text.small(peer.error),
        heat.verdict,
    ]


def _defaults(defaults: Benchmark) -> str:
    lines: dict[tuple[str, str], list[str]] = {}
    for row in defaults.rows:
        shown = f"{row.measured_seconds:.3g} ({text.small(row.error)})"
        if not row.runs:
            shown = f"> {row.time_limit:g}" if row.outcome is Outcome.LIMIT else row.outcome
        lines.setdefault((row.data, _cost(row)), []).append(shown)
    header = ("Data", "C", *_solvers(defaults))
    return markdown_table(header, ([*problem, *line] for problem, line in lines.items()))


def _placing(row: Row) -> tuple[int, float]:
    """The quickest of those that solved it; failing that, the one that came closest."""
    if row.outcome is Outcome.SOLVED:
        return 0, row.seconds
    if row.outcome is Outcome.MISSED:
        return 1, row.error
    return 2 if row.outcome is Outcome.LIMIT else 3, 0.0


def _solvers(benchmark: Benchmark) -> list[str]:
    return list(dict.fromkeys(row.solver for row in benchmark.rows))


def _jobs(benchmark: Benchmark) -> str:
    return " or ".join(map(str, sorted({row.jobs for row in benchmark.rows})))


def _cost(row: Row) -> str:
    return row.formulation.split()[0]


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
