"""The pieces of a self-contained HTML page. Each function that takes text escapes it."""

from __future__ import annotations

import os
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any

from latex2mathml.converter import convert

from formulations.notation import Line, latex
from qpsvm import text
from qpsvm.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 74rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { margin-top: 2rem; border-bottom: 1px solid #d5dae3 }
.wide, pre { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { padding: .2rem .6rem; text-align: left; white-space: nowrap }
th { border-bottom: 2px solid #1c2330 }
tr:nth-child(even), pre { background: #f3f5f8 }
pre { padding: 1rem }
.math tr { background: none }
math { font-size: 18px; math-style: normal }
img { max-width: 100%; margin-top: 1rem }
"""


def heading(title: str) -> str:
    return f"<h2>{escape(title)}</h2>"


def paragraph(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, values: Sequence[Any]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(text.cell(each))}</{tag}>' for each in values)}</tr>"

    body = "\n".join(line("td", row) for row in rows)
    return f'<div class="wide"><table>{line("th", header)}\n{body}</table></div>'


def mathematics(lines: Iterable[Line]) -> str:
    """As MathML, which a browser sets without a script or a font from elsewhere."""
    rows = (
        f"<tr><td>{escape(line.words)}</td><td>{convert(latex(line.formula), xmlns='')}</td></tr>"
        for line in lines
    )
    return f'<div class="wide"><table class="math">{"".join(rows)}</table></div>'


def folded(summary: str, parts: Iterable[str]) -> str:
    """Other pieces, shown on a click."""
    return f"<details><summary>{escape(summary)}</summary>{''.join(parts)}</details>"


def picture(figure: Figure, description: str) -> str:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=130, bbox_inches="tight")
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def write_page(path: str | os.PathLike[str], title: str, parts: Iterable[str]) -> None:
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
    )
    body = "\n".join([f"<h1>{escape(title)}</h1>", *parts])
    with replacing(path) as scratch:
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>{body}</body></html>\n'
        scratch.write_text(page, encoding="utf-8")
