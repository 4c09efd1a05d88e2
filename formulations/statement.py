"""The mathematics of a member of the family, put together from its loss, penalty and conventions.

A loss with the three numbers (lo, hi, q) splits a row's shortfall into as many as three slacks: one
at the rate hi, one on the far side at the rate −lo, and one that is squared.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from formulations.common_form import CommonForm
from formulations.kernels import RBF, Polynomial
from formulations.notation import Line, times, written
from formulations.numbers import as_printed


@dataclass(frozen=True)
class Statement:
    """The problem in the formulation's own units. `factor` and `cost` are symbols or numbers."""

    form: CommonForm
    factor: str = "1"  # of ½‖θ‖²
    cost: str = "C"
    weighted: bool = False

    @classmethod
    def of(cls, form: CommonForm, price_name: str, weighted: bool = False) -> "Statement":
        factor = "λ" if price_name == "lam" else written(form.unit)
        return cls(form, factor, "C" if form.mean_over is None else "1/n", weighted)

    @property
    def definitions(self) -> list[Line]:
        kernel, row = self.form.kernel, "xₜ" if self.form.kernel is None else "φ(xₜ)"
        score = f"(θ·{row} + θ₀)" if self.form.offset else f"(θ·{row})"
        lines = [Line("the margin of row t", f"mₜ = yₜ{score}"), Line("and", f"v = Σαₜyₜ{row}")]
        if kernel is None:
            return lines
        value = ""
        if type(kernel) is RBF:
            value = " = exp(−γ‖x − z‖²)"
        elif type(kernel) is Polynomial:
            power = str(kernel.degree)
            value = f" = (γx·z + {written(kernel.coef0)})^{{{power}}}".replace("^{2}", "²")
        lines.append(Line("the kernel", f"K(x, z) = φ(x)·φ(z){value}".replace("+ −", "− ")))
        return [*lines, Line("so that", "‖v‖² = ΣₛΣₜαₛαₜyₛyₜK(xₛ, xₜ)")]

    @property
    def primal(self) -> list[Line]:
        relation, rules = "=" if self.form.loss.lo else "≥", []
        shortfall = "".join(f" {'+' if each == 'ζₜ' else '−'} {each}" for each in self.slacks)
        rules.append(f"mₜ {relation} {self._level}{shortfall}")
        rules += [f"{variable} ≥ 0" for variable in self._signed]
        return [Line("minimize", self._objective), *_subject_to(rules)]

    @property
    def lagrangian(self) -> list[Line]:
        shortfall = "".join(f" {'−' if each == 'ζₜ' else '+'} {each}" for each in self.slacks)
        terms = [self._objective, f"Σαₜ(mₜ − {self._level}{shortfall})"]
        terms += ["Σ" * ("ₜ" in v) + multiplier + v for v, multiplier in self._signed.items()]
        return [Line("", f"L = {' − '.join(terms)}")]

    @property
    def conditions(self) -> list[Line]:
        """Each is on every row t, or on every column."""
        form, loss = self.form, self.form.loss
        stationary = self._in_theta + ["Σαₜyₜ = 0"] * form.offset
        stationary += ["Σαₜ = ν + δ"] * (form.nu is not None)
        stationary += [f"αₜ + μₜ = {self._row_cost()}"] * ("ξₜ" in self._signed)
        if "ζₜ" in self.slacks:
            stationary.append(f"ηₜ − αₜ = {self._row_cost(-loss.lo)}")
        if loss.q:
            stationary.append(
                f"αₜ = {times(self._row_cost(1 / as_printed(loss.q)), self.slacks[-1])}"
            )
        rules = [line.formula for line in self.primal[1:]]
        signs = [f"{each} ≥ 0" for each in ["αₜ"] * (not loss.lo) + [*self._signed.values()]]
        products = [f"{multiplier}{variable} = 0" for variable, multiplier in self._signed.items()]
        if not loss.lo:
            surplus = "".join(f" + {each}" for each in self.slacks)
            products.insert(0, f"αₜ(mₜ − {self._level}{surplus}) = 0")
        groups = {"stationarity": stationary, "primal feasibility": rules}
        groups |= {"dual feasibility": signs, "complementary slackness": products}
        return [line for words, formulas in groups.items() for line in _headed(words, formulas)]

    @property
    def dual(self) -> list[Line]:
        form, loss, penalty = self.form, self.form.loss, self.form.penalty
        gain, rules = "" if form.nu else "Σαₜ", self._bounds
        if loss.q:
            gain += f" − {self._over_cost(as_printed(loss.q) / 2)}"
        if penalty.general is not None:
            gain += " − R*(v)"
        elif not penalty.l1:
            half = "½" if self.factor == "1" else _ratio(Fraction(1, 2), self.factor)
            gain += f" − {times(half, '‖v‖²')}"
        elif penalty.l2:
            excess = f"Σⱼmax(0, |vⱼ| − {written(penalty.l1)})²"
            gain += f" − {times(1 / (2 * as_printed(penalty.l2)), excess)}"
        else:
            rules.append(f"|vⱼ| ≤ {written(penalty.l1)}")
        rules += ["Σαₜyₜ = 0"] * form.offset + ["Σαₜ ≥ ν"] * (form.nu is not None)
        lines = [Line("maximize", gain.replace(" − ", "−", 1) if form.nu else gain)]
        conjugate = Line("where, at the best θ,", "R*(v) = v·θ − R(θ)")
        return [*lines, *_subject_to(rules), *[conjugate] * (penalty.general is not None)]

    @property
    def checked(self) -> dict[str, str]:
        """The equation behind each line of a KKT report, where the slacks are at their best."""
        loss, low = self.form.loss, times(self.form.loss.lo, self.cost) if self.form.loss.lo else ""
        edge, pull = (
            written(1 - loss.q * loss.hi) if loss.q else self._level,
            _ratio(as_printed(loss.q), self.cost),
        )
        is_hard, room = math.isinf(self.form.C), f"(αₜ + {low[1:]})" if low else "αₜ"
        return {
            "primal_feasibility": "mₜ ≥ 1" if is_hard else self.primal[1].formula,
            "dual_feasibility": ",  ".join(self._bounds + ["Σαₜyₜ = 0"] * self.form.offset),
            "stationarity": ",  ".join(self._in_theta).replace("θ = v", f"θ = {self._v}"),
            "margin_slackness": f"{room}·max(0, mₜ − {self._level}) = 0",
            "bound_slackness": "αₜ has no upper bound"
            if is_hard
            else f"({self.cost} − αₜ)·max(0, {edge} − mₜ) = 0",
            "slack_stationarity": f"1 − mₜ = {times(pull, 'αₜ')}, if αₜ is free",
            "level_slackness": "ρ(Σαₜ − ν) = 0",
        }

    @property
    def slacks(self) -> list[str]:
        loss = self.form.loss
        if math.isinf(self.form.C):
            return []
        straight = ["ξₜ"] * (loss.hi < math.inf) + ["ζₜ"] * (-math.inf < loss.lo < 0)
        return straight + (["rₜ" if straight else "ξₜ"] if loss.q else [])

    @property
    def _v(self) -> str:
        return self.definitions[1].formula.removeprefix("v = ")

    @property
    def _level(self) -> str:
        return "1" if self.form.nu is None else "ρ"

    @property
    def _signed(self) -> dict[str, str]:
        """The variables that may not be negative, and the multipliers of that."""
        straight = self.slacks[: -1 if self.form.loss.q else None]
        found = dict(zip(straight, ("μₜ", "ηₜ"), strict=False))
        return found | ({} if self.form.nu is None else {"ρ": "δ"})

    @property
    def _objective(self) -> str:
        penalty, loss = self.form.penalty, self.form.loss
        if penalty.general is not None:
            terms = ["R(θ)"]
        elif penalty.l1:
            terms = [times(penalty.l1, "‖θ‖₁")]
            terms += [times(as_printed(penalty.l2) / 2, "‖θ‖²")] * bool(penalty.l2)
        else:
            terms = [times("λ/2" if self.factor == "λ" else as_printed(self.form.unit) / 2, "‖θ‖²")]
        rates = {"ξₜ": "ξₜ", "ζₜ": times(-loss.lo, "ζₜ")}
        if loss.q:
            rates[self.slacks[-1]] = times(1 / (2 * as_printed(loss.q)), f"{self.slacks[-1]}²")
        if paid := [rates[each] for each in self.slacks]:
            each = paid[0] if len(paid) == 1 else f"({' + '.join(paid)})"
            terms.append(times(self.cost, f"Σ{'wₜ' * self.weighted}{each}"))
        return " + ".join(terms) + " − νρ" * (self.form.nu is not None)

    @property
    def _in_theta(self) -> list[str]:
        """That v is a slope of the penalty."""
        penalty = self.form.penalty
        if penalty.general is not None:
            return ["R(θ) + R*(v) = v·θ"]
        if not penalty.l1:
            return [f"{times(self.factor, 'θ')} = v"]
        rest = f"vⱼ − {times(penalty.l2, 'θⱼ')}" if penalty.l2 else "vⱼ"
        product = f"({rest})θⱼ" if penalty.l2 else "vⱼθⱼ"
        return [f"|{rest}| ≤ {written(penalty.l1)}", f"{product} = {times(penalty.l1, '|θⱼ|')}"]

    @property
    def _bounds(self) -> list[str]:
        loss = self.form.loss
        low = f"−{self._row_cost(-loss.lo)}" if -math.inf < loss.lo < 0 else "0"
        if loss.hi < math.inf and self.slacks:
            return [f"{low} ≤ αₜ ≤ {self._row_cost()}"]
        return [] if loss.lo else ["αₜ ≥ 0"]

    def _row_cost(self, share: float | Fraction = 1) -> str:
        if not self.weighted:
            return times(share, self.cost) if share != 1 else self.cost
        return times(share, "wₜ/n" if self.cost == "1/n" else f"{self.cost}wₜ")

    def _over_cost(self, factor: Fraction) -> str:
        return times(_ratio(factor, self.cost), "Σαₜ²/wₜ" if self.weighted else "Σαₜ²")


def _ratio(factor: Fraction, below: str) -> str:
    """The factor over a number or a symbol."""
    if below[0].isdigit():
        return written(factor / Fraction(below))
    bottom = times(factor.denominator, below)
    return f"{factor.numerator}/{bottom if bottom == below else f'({bottom})'}"


def _headed(words: str, formulas: list[str]) -> list[Line]:
    return [Line("" if place else words, each) for place, each in enumerate(formulas)]


def _subject_to(rules: list[str]) -> list[Line]:
    return _headed("subject to", rules)
