"""What every picture shares: colours, figures, legends, and users' text kept as text."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from formulations.errors import InputError
from qpsvm.atomic import replacing
from qpsvm.text import printable

# Blue and orange stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, INK, GREY, ALARM = (
    "#0072b2", "#d55e00", "#009e73", "#1c2330", "#7a8394", "#b00020",
)  # fmt: skip
PANEL = (6.4, 4.8)  # inches
FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def literal(words: object, most: int = 40) -> str:
    """A user's text for Matplotlib, cut to length and never read as mathematics."""
    shown = printable(words)
    if shown.startswith("_"):  # a legend would leave it out
        shown = f"\N{ZERO WIDTH SPACE}{shown}"
    return (shown if len(shown) <= most else f"{shown[: most - 1]}…").replace("$", r"\$")


class _ShownOnce(Figure):
    """A notebook shows a cell's value, and then every open figure. So close it at the first."""

    def _repr_html_(self) -> Any:
        from matplotlib import pyplot

        if "inline" in pyplot.get_backend():
            pyplot.close(self)
        return super()._repr_html_()


def new_figure(size: tuple[float, float] = PANEL, *, on_screen: bool = False) -> Figure:
    """A figure for a file needs no display. One `on_screen` is pyplot's, so that it shows."""
    if not on_screen:
        return Figure(size, layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}")
    return ax or new_figure(on_screen=True).add_subplot()


def require_kind(kind: str, kinds: Sequence[str]) -> None:
    if kind not in kinds:
        raise InputError(f"kind is {' or '.join(map(repr, kinds))}, not {kind!r}")


def has_layout(ax: Axes) -> bool:
    """Whether its figure makes room for what lies outside the axes."""
    return ax.get_figure(root=True).get_layout_engine() is not None  # type: ignore[union-attr]


def legend_entries(*axes: Axes) -> dict[str, Any]:
    return {
        label: handle
        for each in axes
        for handle, label in zip(*each.get_legend_handles_labels(), strict=True)
    }


def legend_below(ax: Axes, *others: Axes) -> None:
    """One legend for all, under the axis label; or inside, where a figure would cut that off."""
    entries = legend_entries(ax, *others)
    place: dict[str, Any] = {"loc": "best"}
    if has_layout(ax):
        anchor = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-34, units="points")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": anchor}
        place |= {"ncols": 3, "frameon": False, "columnspacing": 1.2}
    ax.legend(entries.values(), entries, fontsize="small", **place)


def picture_format(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot draw to {path}: end its name with .{', .'.join(FORMATS)}")
    return suffix


def write_figure(figure: Figure, path: str | os.PathLike[str], dpi: int = 130) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format=picture_format(path), dpi=dpi, bbox_inches="tight")
