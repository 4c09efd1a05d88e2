"""The results of the races: a summary, the losses, a performance profile, and every row as CSV."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from sections import markdown_table, this_machine_line, write_section
from timing import duration

from qpsvm import Benchmark
from qpsvm.atomic import replacing
from qpsvm.bench.row import Outcome, Row
from qpsvm.display.canvas import new_figure, write_figure

ACCURACY = 1e-6
TEXT = "Sparse text"
_LINEAR = ("Free offset", "No offset")


@dataclass(frozen=True)
class Heat:
    """One problem. `peer` is the quickest that solved it, or else the one that came closest."""

    race: str
    ours: Row
    ours_on_one_thread: Row
    peer: Row
    is_held_aside: bool

    @property
    def is_contested(self) -> bool:
        return self.peer.outcome is Outcome.SOLVED

    @property
    def speedup(self) -> float:
        """If we failed, our time is our limit."""
        return self.peer.seconds / self.ours.seconds

    @property
    def problem(self) -> str:
        return f"{self.ours.data} at {_setting(self.ours)}"


def heats(
    race: str,
    peers: Benchmark,
    ours: Benchmark,
    on_one_thread: Benchmark,
    texts: Collection[str],
    aside: Collection[str],
) -> list[Heat]:
    """Formulations are labelled with their setting and then their name, as in "0.01 soft"."""
    rivals: dict[tuple[str, str], list[Row]] = {}
    for row in peers.rows:
        rivals.setdefault((row.data, _setting(row)), []).append(row)
    return [
        Heat(
            TEXT if row.data in texts and race in _LINEAR else race,
            row,
            alone,
            min(rivals[row.data, _setting(row)], key=_placing),
            row.data in aside,
        )
        for row, alone in zip(ours.rows, on_one_thread.rows, strict=True)
    ]


def summary(run: Sequence[Heat]) -> str:
    header = ("Race", "Problems", "Mean", "Worst", "Losses", "Mean, held aside", "Mean, one thread")
    lines = []
    for race, group in _by_race(run).items():
        contested = [heat for heat in group if heat.is_contested]
        ratios = [heat.speedup for heat in contested]
        lines.append(
            [
                race,
                str(len(contested)),
                _mean(ratios),
                _mean(sorted(ratios)[:1]),
                str(sum(ratio < 1 for ratio in ratios)),
                _mean([heat.speedup for heat in contested if heat.is_held_aside]),
                _mean([heat.peer.seconds / heat.ours_on_one_thread.seconds for heat in contested]),
                str(len(group) - len(contested)),
            ]
        )
    failed = [f"{h.race}, {h.problem}" for h in run if h.ours.outcome is not Outcome.SOLVED]
    verdict = f"qpsvm did not solve: {'; '.join(failed)}." if failed else "qpsvm solved them all."
    return f"{markdown_table((*header, 'No peer solved'), lines)}\n\n{verdict}{_losses(run)}"


def publish(run: Sequence[Heat], page: Path) -> None:
    """The rows and the profile go in the folder `figures`, beside the page."""
    write_section("races", f"{summary(run)}\n\n{this_machine_line()}", page)
    (folder := page.with_name("figures")).mkdir(exist_ok=True)
    with replacing(folder / "races.csv") as scratch:
        pd.DataFrame(map(_record, run)).to_csv(scratch, index=False, float_format="%.3g")
    figure = new_figure()
    ax = figure.add_subplot(xscale="log", xlabel="Speed-up over the best peer")
    for race, group in _by_race(run).items():
        ratios = np.sort([heat.speedup for heat in group if heat.is_contested])
        ax.step(ratios, 1 - np.arange(len(ratios)) / len(ratios), label=race)
    ax.axvline(1, color="grey", linewidth=1)
    ax.set(ylabel="Share of the problems with at least that", ylim=(0, 1.02))
    ax.legend()
    write_figure(figure, folder / "races.svg")


def _losses(run: Sequence[Heat]) -> str:
    lost = sorted((h for h in run if h.is_contested and h.speedup < 1), key=lambda h: h.speedup)
    lines = (
        [
            *(heat.race, heat.problem, heat.peer.solver),
            *map(duration, (heat.peer.seconds, heat.ours.seconds)),
            _mean([heat.speedup]),
        ]
        for heat in lost
    )
    header = ("Lost race", "Problem", "Peer", "Its time", "Ours", "Speed-up")
    return f"\n\n{markdown_table(header, lines, left=3)}" if lost else ""


def _record(heat: Heat) -> dict[str, object]:
    ours, peer = heat.ours, heat.peer
    return {
        "race": heat.race,
        "data": ours.data,
        "n": ours.n,
        "d": ours.d,
        "setting": _setting(ours),
        "held_aside": heat.is_held_aside,
        "outcome": ours.outcome,
        "seconds": ours.measured_seconds,
        "seconds_on_one_thread": heat.ours_on_one_thread.measured_seconds,
        "error": ours.error,
        "peer": peer.solver + ("" if peer.formulation == ours.formulation else " on the dual"),
        "peer_outcome": peer.outcome,
        "peer_seconds": peer.measured_seconds,
        "peer_error": peer.error,
        "peer_tolerance": peer.tolerance,
        "speedup": heat.speedup if heat.is_contested else None,
    }


def _by_race(run: Sequence[Heat]) -> dict[str, list[Heat]]:
    names = sorted(dict.fromkeys(heat.race for heat in run), key=lambda name: name not in _LINEAR)
    return {name: [heat for heat in run if heat.race == name] for name in names}


def _placing(row: Row) -> tuple[int, float]:
    if row.outcome is Outcome.SOLVED:
        return 0, row.seconds
    if row.outcome is Outcome.MISSED:
        return 1, row.error
    return 2 if row.outcome is Outcome.LIMIT else 3, 0.0


def _setting(row: Row) -> str:
    return row.formulation.split()[0]


def _mean(ratios: Sequence[float]) -> str:
    mean = geometric_mean(ratios) if ratios else None
    return "–" if mean is None else f"{mean:,.0f}×" if mean >= 10 else f"{mean:.2g}×"
