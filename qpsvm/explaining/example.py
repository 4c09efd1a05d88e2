"""A statement worked through on a few rows: the problem, its solution, each condition."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from formulations.errors import InputError
from formulations.kernels import Polynomial
from formulations.notation import Line, lowered, times, written
from formulations.numbers import as_printed
from formulations.statement import Statement
from qpsvm.core.solution import Solution, Status
from qpsvm.data.rows import Rows
from qpsvm.explaining.expansion import Expander

_LONGEST_FRACTION = 13  # characters; past it the solution is shown in decimals


class Example:
    """Every number of the data is read as it prints."""

    def __init__(self, statement: Statement, solution: Solution) -> None:
        self.statement, self.solution, self.form = statement, solution, statement.form
        data, form = solution.data, statement.form
        self._read = np.vectorize(lambda x: data.fractions.get(x) or as_printed(x), [object])
        self.y, self.weights = data.y.astype(int).astype(object), self._read(data.weights)
        self.X = self._read(Rows(data.X).dense())
        self.n, self.d = data.n, 0 if form.kernel else data.d
        self.given = _each("y", self.y, written) | _each("w", self.weights, _decimal)
        for row, values in enumerate(self.X[:, : self.d], 1):
            self.given |= _each(f"x{lowered(row)},", values, _decimal)
        self.total = self.weights.sum()
        settings: dict[str, Any] = {
            "C": form.price,
            "λ": form.unit,
            "ν": form.nu,
            "n": _decimal(self.total),
        }
        self.given |= {name: written(value) for name, value in settings.items()}

    def problem(self, lines: Iterable[Line]) -> list[Line]:
        """The primal or the dual, with only its own unknowns left as symbols."""
        values = dict(self.given)
        for t, row in enumerate(self.X * self.y[:, None] if self.d else ()):
            offset = [(self.y[t], "θ₀")] * self.form.offset
            values[f"m{lowered(t + 1)}"] = _linear(
                [*zip(row, _named("θ", self.d), strict=True), *offset]
            )
        for j in range(self.d):
            terms = zip(self.X[:, j] * self.y, _named("α", self.n), strict=True)
            values[f"v{lowered(j + 1)}"] = _linear(terms)
        if not self.d:
            alphas, Q = _named("α", self.n), self.gram * self.y * self.y[:, None]
            values["‖v‖²"] = _linear(
                (Q[s, t], f"{alphas[s]}²") if s == t else (2 * Q[s, t], alphas[s] + alphas[t])
                for s in range(self.n)
                for t in range(s, self.n)
            )
        balance = f"{_linear(zip(self.y, _named('α', self.n), strict=True))} = 0"
        lines = (
            Line(each.words, balance) if each.formula == "Σαₜyₜ = 0" else each for each in lines
        )
        return _expanded(lines, Expander(self.n, self.d, values))

    def solved(self) -> Iterator[tuple[str, list[Line]]]:
        """The solution and the conditions at it, each under a title."""
        try:
            found: Any = self.solution.exact()
        except InputError:
            found = self.solution
        if found.status is Status.NOT_SEPARABLE:
            weights = _each("α", found.witness, _short)
            lines = [Line("", "Σαₜyₜxₜ = 0")] * bool(self.d) + [
                Line("", "Σαₜyₜ = 0")
            ] * self.form.offset
            equations = _expanded(lines, Expander(self.n, self.d, self.given | weights))
            title = "There is no solution: the dual grows without end along any multiple of this α"
            yield title, [_listed(weights), *equations]
        elif found.status is Status.OPTIMAL:
            yield from self._at_optimum(self._unknowns(found), found is not self.solution)

    @property
    def gram(self) -> Any:
        kernel = self.form.kernel
        if kernel is None:
            return self.X @ self.X.T
        if type(kernel) is Polynomial:
            gamma, coef0 = (as_printed(each) for each in (kernel.gamma, kernel.coef0))
            return (gamma * (self.X @ self.X.T) + coef0) ** kernel.degree
        return self._read(kernel.gram(self.solution.data))

    def _unknowns(self, found: Any) -> dict[str, Any]:
        """Every variable and multiplier, in the formulation's own units."""
        form, loss = self.form, self.form.loss
        unit, alpha = as_printed(form.unit), self._read(found.alpha)
        theta0 = as_printed(found.theta0)
        level = Fraction(1)
        if form.nu is not None:  # the solution is divided by ρ, unless that is 0
            level = as_printed(form.nu) / alpha.sum() * bool(self.solution.theta_norm)
        alpha, theta0 = unit * (level or 1) * alpha, level * theta0
        signed, known = alpha * self.y, {"θ₀": theta0} if form.offset else {}
        if self.d:
            theta = level * self._read(found.theta)
            known, scores = {"θ": theta, **known, "v": signed @ self.X}, self.X @ theta
        else:
            scores = self.gram @ signed / unit
            known |= {"‖θ‖²": signed @ scores / unit, "‖v‖²": unit * signed @ scores}
        margins = self.y * (scores + theta0)
        known |= {"α": alpha, "m": margins}
        if form.nu is not None:
            known |= {"ρ": level, "δ": alpha.sum() - as_printed(form.nu)}
        if slacks := [each[0] for each in self.statement.slacks]:
            costs = self.weights * as_printed(form.price) / (self.total if form.mean_over else 1)
            squared = as_printed(loss.q) * alpha / costs
            rest = level - margins - squared
            if loss.hi < np.inf:
                known |= {"ξ": np.maximum(rest, 0), "μ": costs - alpha}
            if "ζ" in slacks:
                known |= {"ζ": np.maximum(-rest, 0), "η": alpha - as_printed(loss.lo) * costs}
            known |= {slacks[-1]: squared} if loss.q else {}
        return known

    def _at_optimum(self, known: dict[str, Any], exact: bool) -> Iterator[tuple[str, list[Line]]]:
        numbers = np.hstack([np.array(each, object) for each in known.values()])
        exact = exact and all(len(str(each)) <= _LONGEST_FRACTION for each in numbers)
        show, noise = written if exact else _rounded, 1e-9 * max(map(abs, numbers)) * (not exact)
        groups = [
            _each(name, np.where(abs(value) > noise, value, 0), show)
            if isinstance(value, np.ndarray)
            else {name: show(value if abs(value) > noise else 0)}
            for name, value in known.items()
        ]
        yield f"The solution, {'exactly' if exact else 'to six digits'}", [*map(_listed, groups)]
        statement = self.statement
        values = self.given | {name: value for group in groups for name, value in group.items()}
        primal, dual = statement.primal[0].formula, statement.dual[0].formula
        lines = [*statement.definitions[:2], *statement.conditions]
        lines.append(Line("primal = dual", f"{primal} = {dual}"))
        hidden = "R(" if self.d else "φ"
        shown = [each for each in lines if hidden not in each.formula and "R*" not in each.formula]
        if not self.d:  # θ itself has no entries to show
            shown = [
                Line(each.words, "" if each.formula.endswith("θ = v") else each.formula)
                for each in shown
            ]
        equations = _expanded(shown, Expander(self.n, self.d, values))
        if not exact:
            equations = [Line(each.words, each.formula.replace(" = ", " ≈ ")) for each in equations]
        yield "The conditions at the solution", equations


def _expanded(lines: Iterable[Line], expander: Expander) -> list[Line]:
    found, words = [], ""
    for line in lines:
        words = line.words or words
        for formula in expander.lines(line.formula) if line.formula else ():
            found.append(Line(words, formula))
            words = ""
    return found


def _named(symbol: str, count: int) -> list[str]:
    return [symbol + lowered(place + 1) for place in range(count)]


def _each(symbol: str, values: Any, show: Callable[[Any], str]) -> dict[str, str]:
    return dict(zip(_named(symbol, len(values)), map(show, values), strict=True))


def _listed(values: dict[str, str]) -> Line:
    return Line("", ",  ".join(f"{name} = {value}" for name, value in values.items()))


def _linear(terms: Iterable[tuple[Any, str]]) -> str:
    parts = [f"{'−' if k < 0 else '+'} {times(_decimal(abs(k)), name)}" for k, name in terms if k]
    return (
        " ".join(parts).removeprefix("+ ").replace("− ", "−", parts[0][0] == "−") if parts else "0"
    )


def _decimal(value: Fraction) -> str:
    """As a decimal or else a fraction, if either is short and exact."""
    is_decimal = Fraction(f"{float(value):.10g}") == value
    return written(float(value)) if is_decimal else _short(value)


def _short(value: Any) -> str:
    return written(value) if len(str(value)) <= _LONGEST_FRACTION else _rounded(value)


def _rounded(value: Any) -> str:
    return f"{float(value):.6g}".replace("-", "−")
