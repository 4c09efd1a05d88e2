"""Formulas are written once, as the text that a terminal shows. LaTeX is a transliteration of it.

A product is written by juxtaposition. Σ sums over the rows t, and Σⱼ over the columns j, as far as
the end of the term that follows.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from unicodedata import name

_GREEK = {letter: name(letter).split()[-1].lower() for letter in "θαξζμηρνδφγτ"} | {"λ": "lambda"}
_SIGNS = {"−": "-", "·": r"\cdot ", "≥": r"\ge ", "≤": r"\le ", "≈": r"\approx ", "Σ": r"\sum"}
_SIGNS |= {"½": r"\tfrac{1}{2}", "²": "^{2}", "*": "^{*}", "max": r"\max", "exp": r"\exp"}
_SIGNS |= {",  ": r",\quad "} | {letter: rf"\{command} " for letter, command in _GREEK.items()}
_LOW, _LEVEL = "₀₁₂₃₄₅₆₇₈₉ₜₛⱼ", "0123456789tsj"
_ESCAPED = {each: rf"\{each}" for each in "&%$#_{}"}
_ESCAPED |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_ESCAPED |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$"}


@dataclass(frozen=True)
class Line:
    """A formula, with the words before it."""

    words: str
    formula: str


def latex(formula: str) -> str:
    """For mathematics mode."""
    formula = re.sub(r"Σ(?![ₛⱼₜ])", "Σₜ", formula)
    formula = re.sub(r"\((\w+)/(\w+)\)(?!²)", r"\\tfrac{\1}{\2}", formula)
    formula = re.sub(r"(?<![\w.])([0-9]+)/([0-9]+)", r"\\tfrac{\1}{\2}", formula)
    formula = re.sub(r"([0-9])e\+?(−?)0*([0-9]+)", r"\1·10^{\2\3}", formula)
    formula = re.sub("‖([^‖]*)‖", r"\\lVert \1\\rVert ", formula)
    for sign, command in _SIGNS.items():
        formula = formula.replace(sign, command)
    level = str.maketrans(_LOW, _LEVEL)
    formula = re.sub(f" ?([{_LOW}]+)", lambda found: f"_{{{found[1].translate(level)}}}", formula)
    return re.sub(r" +([ ^])", r"\1", formula).strip()


def latex_words(words: str) -> str:
    """For text mode. A symbol among the words is set as mathematics, and all else stays text."""
    symbol = f"[a-zA-Z]?[{''.join(_GREEK)}{_LOW}]+"
    escaped = "".join(_ESCAPED.get(each, each) for each in words)
    return re.sub(symbol, lambda found: f"${latex(found[0])}$", escaped)


def aligned(lines: Iterable[Line]) -> str:
    """The lines as one block of LaTeX, for mathematics mode."""
    rows = (
        rf"&\text{{{latex_words(line.words)}}} && {latex(line.formula)}" if line.words
        else f"& && {latex(line.formula)}"
        for line in lines
    )  # fmt: skip
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def lowered(index: int) -> str:
    return str(index).translate(str.maketrans(_LEVEL, _LOW))


def written(value: float | Fraction) -> str:
    """A number as it prints, with every digit."""
    return str(value).removesuffix(".0").replace("-", "−")


def times(factor: float | Fraction | str, term: str) -> str:
    """The product, with a factor of 1 left out and a fraction in brackets."""
    shown = factor if isinstance(factor, str) else "½" if factor == 0.5 else written(factor)
    return term if shown == "1" else f"({shown}){term}" if "/" in shown else shown + term
