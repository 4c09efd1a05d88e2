"""A problem that answers from elsewhere are held against."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from formulations import losses
from formulations.base import Answer, Array
from formulations.common_form import CommonForm
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.soft_margin import SoftMargin
from formulations.variants import L1SVM, SquaredHinge
from qpsvm.certify.pose import pose
from qpsvm.certify.recover import alpha_within
from qpsvm.core.attempt import DEFAULT_TOL, Attempt, Goal
from qpsvm.core.inputs import fitted
from qpsvm.core.problem import Problem
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import conclude
from qpsvm.data.chunks import NOT_IN_CHUNKS
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse
from qpsvm.limits import require_memory
from qpsvm.solvers.table import answer


@dataclass(frozen=True, eq=False)
class Judge:
    """One judge serves many answers, and solves at most once. Build one with `judge_of`.

    A `bias` is LIBLINEAR's offset: θ₀ is that times the weight of one more, constant, column.
    In the solutions that it gives, a lower objective is better, and an infeasible one's is ∞.
    """

    formulation: Formulation
    data: Dataset
    tol: float
    bias: float = 0.0

    @cached_property
    def problem(self) -> Problem:
        return pose(self.formulation, self._widened() if self.bias else self.data)

    @cached_property
    def form(self) -> CommonForm | None:
        return self.formulation.common_form(self.data)

    @property
    def title(self) -> str:
        column = f" with a constant column of {self.bias:g} for a penalized θ₀" if self.bias else ""
        return f"{self.formulation!r}{column}"

    @property
    def has_offset(self) -> bool:
        return self.formulation.offset or bool(self.bias)

    def assess(self, candidate: Answer) -> Solution:
        """Check the candidate. A part that it lacks gets the best value that can be found."""
        problem, tried = self.problem, []
        given = replace(candidate, variables={})
        given = self._with_column(given) if self.bias else given
        for completed in problem.completions(given, self.tol, self._lender):
            tried.append(Attempt(completed, problem.certify(completed, self.tol)))
            if tried[-1].ok:
                break
        best = min(tried, key=lambda each: (not each.ok, self._objective(each), each.report.gap))
        return self._as_solution(problem, given, best)

    def at_hand(self, solution: Solution) -> Solution:
        """The solution with its margins on the rows of `data`."""
        return solution

    @cached_property
    def solved(self) -> Solution | str:
        """The verified optimum, or the reason that there is none."""
        solution = self._solve()
        if solution.status is Status.NOT_SEPARABLE:
            return f"The problem has no optimum. {solution.message}"
        if solution.status is not Status.OPTIMAL:
            return f"The optimum is not known: the reference solve ended as {solution.status}."
        return solution

    @property
    def optimum(self) -> Solution | None:
        return None if isinstance(self.solved, str) else self.solved

    def objective_of(self, other: Any) -> float:
        """This member's objective at the solution of another, on the same rows."""
        problem: Any = self.problem
        if problem.hard:  # a separator is told apart, whatever its scale
            return math.nan if other.margins[self.data.weights > 0].min() > 0 else math.inf
        if other.theta0 and not self.has_offset:
            return math.inf
        theta = problem.weighted_sum(other.alpha) if other.theta is None else other.theta
        theta = np.append(theta, other.theta0 / self.bias) if self.bias else theta
        return float(problem.unit * problem.objective(theta, other.margins))

    def has_optimal_alpha_near(self, alpha: Array, reach: float) -> bool:
        best: Any = self.optimum
        if best is None or np.abs(alpha - best.alpha).max() <= reach:
            return best is not None
        if best.theta is None or self.bias or self.form is None or self.form.loss.q:
            return False
        posed: Any = self.problem
        at_level = posed.at_level(self._reference[1].answer.level)
        other = alpha_within(at_level, best.theta, best.margins, alpha - reach, alpha + reach)
        return (
            other is not None
            and self.assess(Answer(best.theta, None, other, math.nan)).status is Status.OPTIMAL
        )

    @cached_property
    def neighbours(self) -> list[tuple[str, "Judge"]]:
        """The problems that are commonly solved in place of this one, each with its description."""
        standard = self.form is not None and self.form.is_standard and not self.bias
        return list(self._neighbours(self.form)) if self.form and standard else []

    def _neighbours(self, form: CommonForm) -> Iterator[tuple[str, "Judge"]]:
        C, offset, n = form.C, form.offset, float(self.data.weights.sum())

        def posed(
            C: float, offset: bool = offset, kind: Any = SoftMargin, bias: float = 0
        ) -> Judge:
            return Judge(kind(C, offset=offset, kernel=form.kernel), self.data, self.tol, bias)

        if math.isfinite(C):
            halved, doubled = "θ·θ in place of ½‖θ‖²", "½‖θ‖² in place of θ·θ"
            yield f"the other convention for C (half the cost, as from {halved})", posed(C / 2)
            yield f"the other convention for C (twice the cost, as from {doubled})", posed(C * 2)
            yield "the problem with the mean loss in place of the sum (C/n)", posed(C / n)
            yield "the problem with the summed loss in place of the mean (nC)", posed(C * n)
        if offset:
            yield "the problem with no offset (θ₀ = 0, or a dual without Σαy = 0)", posed(C, False)
        else:
            yield "the problem with an offset, which this one lacks", posed(C, True)
        if form.kernel is not None:
            return
        if offset:
            penalized = posed(C, False, bias=1.0)
            yield "the problem with a penalized offset (a column of ones in X)", penalized
        if math.isfinite(C):
            yield "the squared hinge loss", posed(C, offset, SquaredHinge)
            if offset:
                yield (
                    "the squared hinge loss with a penalized offset, which is LinearSVC's default",
                    posed(C, False, SquaredHinge, 1.0),
                )
            yield "the hard margin", posed(math.inf)

    def _solve(self) -> Solution:
        name, attempt = self._reference
        solution = conclude(self.problem, attempt, name, Goal(min(self.tol, DEFAULT_TOL)))
        return self._in_own_terms(solution, attempt) if attempt.ok else solution

    def _as_solution(self, problem: Problem, given: Answer, judged: Attempt) -> Solution:
        found = problem.as_it_stands(judged.answer, judged.report)
        found["theta0"] = found["theta0"] if given.theta0 is None else given.theta0
        status = Status.OPTIMAL if judged.ok else Status.INACCURATE
        return self._in_own_terms(
            Solution(self.formulation, self.data, status, "", **found), judged
        )

    @cached_property
    def _reference(self) -> tuple[str, Attempt]:
        return answer(self.problem, "auto", Goal(min(self.tol, DEFAULT_TOL)))

    def _lender(self) -> Answer | None:
        attempt = self._reference[1]
        return attempt.answer if attempt.ok else None

    def _objective(self, attempt: Attempt) -> float:
        report = attempt.report
        broken = report.primal_infeasibility > self.tol or math.isnan(report.objective)
        return math.inf if broken else self.problem.unit * report.objective

    def _in_own_terms(self, solution: Solution, attempt: Attempt) -> Solution:
        solution = replace(solution, data=self.data, objective=self._objective(attempt))
        if not self.bias or solution.theta is None:
            return solution
        theta0 = float(solution.theta[-1] * self.bias)
        return replace(solution, theta=solution.theta[:-1], theta0=theta0, theta0_interval=None)

    def _with_column(self, candidate: Answer) -> Answer:
        theta = np.append(candidate.theta, (candidate.theta0 or 0.0) / self.bias)
        return replace(candidate, theta=theta, theta0=0.0)

    def _widened(self) -> Dataset:
        X, column = self.data.X, np.full((self.data.n, 1), self.bias)
        require_memory(
            12 * (X.size + len(column)), "a copy of X with a constant column", "use fewer rows"
        )
        if is_sparse(X):
            from scipy import sparse

            wider = sparse.hstack([X, sparse.csr_array(column)], format="csr")
        else:
            wider = np.hstack([X, column])
        return replace(self.data, X=wider, feature_names=None, given_means=None)


class L1SquaredHinge(L1SVM):
    """What LIBLINEAR solves under its L1 penalty."""

    def loss(self) -> losses.Loss:
        return losses.squared_hinge()


def judge_of(formulation: Formulation, data: Dataset, tol: float, bias: float = 0.0) -> Judge:
    if formulation.problem_kind != "convex":
        raise InputError(
            f"{formulation!r} is no convex problem, so it has no KKT conditions to check: solve "
            "it, and compare the classifiers"
        )
    from qpsvm.auditing.chunked_judge import ChunkedJudge

    if data.survey is not None and bias:
        raise InputError(NOT_IN_CHUNKS)
    kind = Judge if data.survey is None else ChunkedJudge
    return kind(*fitted(formulation, data), Goal.starting_now(tol, None).tol, bias)


def price_of_nu(alpha: Array, nu: float, data: Dataset) -> tuple[float, str]:
    """The C that LIBSVM's answer to a ν-SVM is judged at, and a note that says so.

    Divided by ρ, the ν-SVM's KKT conditions are the soft margin's, and Σα = νC·Σw.
    """
    C = float(np.abs(alpha).sum() / (nu * data.weights.sum()))
    return C, (
        f"ν = {nu:g} is judged as C = Σα/(νn) = {C:.9g}: the answer is optimal for the one "
        "exactly if it is for the other."
    )


def liblinear_judge(
    data: Dataset, tol: float, C: float, *, squared: bool, l1: bool, bias: float | None
) -> Judge:
    """LIBLINEAR's problem. A positive `bias` is its constant column; None is a free offset."""
    kind = L1SquaredHinge if l1 else SquaredHinge if squared else SoftMargin
    return judge_of(kind(float(C), offset=bias is None), data, tol, max(float(bias or 0), 0.0))
