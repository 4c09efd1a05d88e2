"""Why an answer is not optimal: the usual slips, each tested against the optimum that it gives."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from formulations.base import Answer, Array
from formulations.errors import InputError
from qpsvm.auditing.judge import Judge
from qpsvm.core.solution import Solution

# A slip is named when it leaves this little unexplained, and a tenth of what it had to explain.
_CLOSE = 1e-2
_EXPLAINED = 0.1
_SAME = 1e-6


def aligned_margins(optimum: Solution, answer: Solution, y: Array) -> Array:
    """The optimum's margins, at the θ₀ in its interval that is nearest to the answer."""
    low, high = optimum.theta0_interval or (optimum.theta0, optimum.theta0)
    apart = float((answer.margins - optimum.margins) @ y) / len(y)
    return optimum.margins + y * np.clip(apart, low - optimum.theta0, high - optimum.theta0)


def rounds_to(judge: Judge, candidate: Answer, decimals: int) -> bool:
    """Whether each part given is within half a unit, in its last place, of an optimum's."""
    best, half = judge.optimum, 0.5 * 10.0**-decimals * (1 + 1e-6)
    if best is None:
        return False
    theta, theta0, alpha = candidate.theta, candidate.theta0, candidate.alpha
    low, high = best.theta0_interval or (best.theta0, best.theta0)
    return (
        (theta is None or (best.theta is not None and np.abs(theta - best.theta).max() <= half))
        and (theta0 is None or low - half <= theta0 <= high + half)
        and (alpha is None or judge.has_optimal_alpha_near(alpha, half))
    )


def _times(solution: Solution, factor: float) -> Solution:
    """The classifier rescaled. Its objective and check are not brought up to date."""
    parts = {name: getattr(solution, name) for name in ("theta", "theta0", "alpha", "margins")}
    return replace(solution, **{k: part * factor for k, part in parts.items() if part is not None})


@dataclass(frozen=True, eq=False)
class Diagnosis:
    judge: Judge
    candidate: Answer
    answer: Solution
    optimum: Solution
    decimals: int | None

    def findings(self) -> list[str]:
        if signed := self._signed_alpha():
            return [signed]
        candidate = self.candidate
        both = candidate.theta is not None and candidate.alpha is not None
        if both and self._accepted(replace(candidate, alpha=None)):
            return [f"The classifier is optimal, but α is not{self._alpha_scale()}."]
        found = self._offset_slip() or self._scale_slip() or self._neighbour()
        return [each for each in (found, self._infeasibility()) if each]

    def _accepted(self, candidate: Answer) -> bool:
        if self.decimals is not None and rounds_to(self.judge, candidate, self.decimals):
            return True
        return self.judge.assess(candidate).kkt.ok

    def _signed_alpha(self) -> str:
        alpha = self.candidate.alpha
        if alpha is None or self.judge.data.survey or alpha.min() >= 0 or alpha.max() <= 0:
            return ""
        unsigned = alpha * self.judge.data.y
        if unsigned.min() < 0 < unsigned.max():
            return ""
        mended = self._accepted(replace(self.candidate, alpha=np.abs(alpha)))
        return (
            "α is signed by the labels, as scikit-learn's dual_coef_ is, but multipliers are never "
            f"negative. With |α| the answer is {'optimal' if mended else 'still not optimal'}."
        )

    def _alpha_scale(self) -> str:
        alpha, best = self.candidate.alpha, self.optimum.alpha
        if alpha is None or best is None or not alpha.sum() or not best.sum():
            return ""
        factor = float(alpha.sum() / best.sum())
        if not self._accepted(replace(self.candidate, alpha=alpha / factor)):
            return ""
        return f": it is rescaled, to {factor:.6g} times the α with θ = Σαₜyₜxₜ"

    def _offset_slip(self) -> str:
        candidate, best = self.candidate, self.optimum
        low, high = best.theta0_interval or (best.theta0, best.theta0)
        if candidate.theta0 is None or low <= candidate.theta0 <= high:
            return ""
        shift = (best.theta0 - candidate.theta0) * self.judge.data.y
        moved = replace(self.answer, margins=self.answer.margins + shift)
        if not self._explains(moved, best, self._rounds(replace(candidate, theta0=None))):
            return ""
        wanted = f"{best.theta0:.6g}" if low == high else f"between {low:.6g} and {high:.6g}"
        slack = _CLOSE * abs(candidate.theta0)
        flipped = candidate.theta0 and low - slack <= -candidate.theta0 <= high + slack
        cause = " Its sign is flipped, as in θ·x − b." if flipped else ""
        return f"θ is right, but θ₀ is {candidate.theta0:.6g} and should be {wanted}.{cause}"

    def _scale_slip(self) -> str:
        answer, best, given = self.answer, self.optimum, self.candidate
        ours, theirs = best.margins, answer.margins
        if best.theta is not None and answer.theta is not None and best.theta.any():
            ours, theirs = best.theta, answer.theta
        if not ours.any() or not theirs @ ours:
            return ""
        factor = float(theirs @ ours / (ours @ ours))

        def explains(factor: float) -> bool:
            undone = _times(answer, 1 / factor)
            unscaled = Answer(undone.theta, undone.theta0)
            return self._explains(undone, best, given.theta is not None and self._rounds(unscaled))

        if factor < 0 and explains(-1.0):
            return "It is the optimum with its sign flipped: the other class was taken as +1."
        if abs(factor - 1) > _SAME and explains(factor):
            flip = ", with its sign flipped" if factor < 0 else ""
            return f"It is the optimal separator rescaled by {abs(factor):.6g}{flip}."
        return ""

    def _neighbour(self) -> str:
        if self._apart(self.answer, self.optimum) <= _SAME:
            return ""
        for description, other in self.judge.neighbours:
            with suppress(InputError):  # a neighbour too large to solve goes untested
                if not self._could_solve(other) or other.optimum is None:
                    continue
                rounded = self._rounds(self.candidate, other)
                if self._explains(self.answer, other.optimum, rounded):
                    exact = rounded or self._apart(self.answer, other.optimum) <= _SAME
                    return f"It is {'' if exact else 'close to '}the optimum of {description}."
        return ""

    def _could_solve(self, other: Judge) -> bool:
        """Spares most solves: an optimum is feasible, and beats any rival that is at hand."""
        objective = other.objective_of(self.answer)
        rivals = (self.optimum, _times(self.answer, 0.8), _times(self.answer, 1.25))
        beaten = self.decimals is None and any(other.objective_of(r) < objective for r in rivals)
        return objective != math.inf and not beaten

    def _infeasibility(self) -> str:
        if self.answer.objective < math.inf:
            return ""
        if self.answer.theta0 and not self.judge.has_offset:
            return "It is infeasible: this problem fixes θ₀ at 0."
        form = self.judge.form
        if form is None or not form.is_standard or self.judge.data.survey:
            return "It is infeasible."
        margins = np.where(self.judge.data.weights > 0, self.answer.margins, np.inf)
        row = self.judge.data.row_numbers[margins.argmin()]
        return f"It is infeasible: the least margin is {margins.min():.9g}, at row {row}."

    def _rounds(self, candidate: Answer, judge: Judge | None = None) -> bool:
        """Whether the classifier is an optimum rounded; α counts only where it is all there is."""
        if candidate.theta is not None:
            candidate = replace(candidate, alpha=None)
        return self.decimals is not None and rounds_to(
            judge or self.judge, candidate, self.decimals
        )

    def _explains(self, mended: Solution, optimum: Solution, rounded: bool) -> bool:
        to_explain = self._apart(self.answer, self.optimum)
        return rounded or self._apart(mended, optimum) <= min(_CLOSE, _EXPLAINED * to_explain)

    def _apart(self, answer: Solution, optimum: Solution) -> float:
        """The relative distance between two classifiers: in their margins or in θ, the greater."""
        pairs = [(answer.margins, aligned_margins(optimum, answer, self.judge.data.y))]
        if answer.theta is not None and optimum.theta is not None and optimum.theta.any():
            pairs.append((answer.theta, optimum.theta))
        return max(float(np.linalg.norm(a - b) / (np.linalg.norm(b) or 1.0)) for a, b in pairs)
