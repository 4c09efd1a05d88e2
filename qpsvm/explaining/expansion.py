"""Write a formula out for every row and column, with numbers in place of symbols."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from formulations.notation import lowered

_SYMBOL = re.compile(r"θ₀|[a-zαξζμηθ][₀-₉]+(?:,[₀-₉]+)?|[Cλνρδ]|(?<![a-z])n(?![a-z])|‖[θv]‖²")
_SUM = re.compile("Σ(ⱼ?)")
_ENDS_OPERAND = re.compile(r"[0-9½)²₀-₉]$")


@dataclass(frozen=True)
class Expander:
    """`values` has the text for a symbol such as "α₃". Rows and columns count from 1."""

    n: int
    d: int
    values: Mapping[str, str]

    def lines(self, formula: str) -> Iterator[str]:
        """One for each row or column that the formula is about, or else just one."""
        formula = self._summed(self._by_columns(formula))
        for index, count in (("ₜ", self.n), ("ⱼ", self.d), ("", 1)):
            if index in formula:
                for place in range(1, count + 1):
                    yield self._filled(formula.replace(index, lowered(place)) if index else formula)
                return

    def _by_columns(self, formula: str) -> str:
        """Vectors become their entries, unless a kernel hides those."""
        if not self.d:
            return formula
        for vector in "θv":
            formula = formula.replace(f"‖{vector}‖²", f"Σⱼ{vector}ⱼ²")
        formula = formula.replace("‖θ‖₁", "Σⱼ|θⱼ|").replace("θ·xₜ", "Σⱼxₜ,ⱼθⱼ")
        formula = re.sub("xₜ(?!,)", "xₜ,ⱼ", formula)
        return re.sub(r"(?<![(·])([θv])(?![₀ⱼ·])", r"\1ⱼ", formula)

    def _summed(self, formula: str) -> str:
        while found := _SUM.search(formula):
            index, count = ("ⱼ", self.d) if found[1] else ("ₜ", self.n)
            before, end = formula[: found.start()], _end_of_term(formula, found.end())
            term, after = formula[found.end() : end], formula[end:]
            total = " + ".join(term.replace(index, lowered(k + 1)) for k in range(count))
            stands_alone = not before or before.endswith(("= ", "+ ", "≥ ", "≤ ", "("))
            formula = before + (total if stands_alone else f"({total})") + after
        return formula

    def _filled(self, formula: str) -> str:
        done, place = "", 0
        for found in _SYMBOL.finditer(formula):
            done = _joined(done, formula[place : found.start()])
            place, value = found.end(), self.values.get(found[0], found[0])
            before, after = done[-1:], formula[place : place + 1]
            is_factor = before not in " (|" or after not in " )|,"
            is_fraction = "/" in value and is_factor
            is_signed = value.startswith("−") and bool(done) and not done.endswith(_STARTS)
            if is_fraction or is_signed or ((" " in value or value[0] == "−") and is_factor):
                value = f"({value})"
            done = _joined(done, value)
        return _joined(done, formula[place:])


_STARTS = ("= ", "≥ ", "≤ ", "(", "|", ", ")


def _joined(left: str, right: str) -> str:
    """Side by side, with a dot where two numbers would run together."""
    runs_on = _ENDS_OPERAND.search(left) and (right[:1].isdecimal() or right[:1] == "½")
    return left + "·" * bool(runs_on) + right


def _end_of_term(formula: str, start: int) -> int:
    depth = 0
    for place in range(start, len(formula)):
        depth += {"(": 1, ")": -1}.get(formula[place], 0)
        if depth < 0 or (depth == 0 and formula[place] == " "):
            return place
    return len(formula)
