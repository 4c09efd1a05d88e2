"""`check`: judge an answer to a formulation."""

from typing import Any

from formulations.base import Formulation, StandardFormulation
from formulations.errors import InputError, require_positive
from formulations.perceptron import Perceptron
from formulations.soft_margin import SoftMargin
from formulations.variants import SquaredHinge
from formulations.zero_one import ZeroOne
from qpsvm.auditing.candidate import as_candidate
from qpsvm.auditing.hinge import HingeJudge
from qpsvm.auditing.judge import Judge, PenalizedOffset
from qpsvm.auditing.squared import SquaredHingeJudge
from qpsvm.auditing.verdict import Verdict, verdict_on
from qpsvm.core.attempt import DEFAULT_TOL, Goal
from qpsvm.core.inputs import kernel_data, rows_or_gram
from qpsvm.core.solve import require_formulation
from qpsvm.data.dataset import ClassWeight, Dataset, as_dataset


def check(
    formulation: Formulation,
    X: Any,
    y: Any = None,
    *,
    theta: Any = None,
    theta0: Any = None,
    alpha: Any = None,
    slack: Any = None,
    tol: float = DEFAULT_TOL,
    decimals: int | None = None,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
    positive: Any = None,
    standardize: bool = False,
) -> Verdict:
    """Judge (θ, θ₀), α, or both as an answer to `formulation` on the data.

    α has one value per row, scaled so that θ = Σαₜyₜxₜ. Every part that is given must be right; a
    part left out gets its best value. `decimals` also accepts the optimum rounded to that many
    places. The other arguments are those of `solve`.
    """
    require_formulation(formulation)
    X = rows_or_gram(X, formulation)
    data = as_dataset(
        X, y, sample_weight=sample_weight, class_weight=class_weight, positive=positive
    )
    judge = judge_of(formulation, data.standardized() if standardize else data, tol)
    return verdict_on(judge, as_candidate(data, theta, theta0, alpha, slack), decimals)


def judge_of(formulation: Formulation, data: Dataset, tol: float) -> Judge:
    tol = Goal.starting_now(tol, None).tol
    formulation, data = kernel_data(formulation, data)
    if isinstance(formulation, StandardFormulation):
        return HingeJudge(data, tol, formulation)
    if type(formulation) is SquaredHinge:
        return SquaredHingeJudge(data, tol, float(formulation.C), formulation.offset)
    if isinstance(formulation, ZeroOne | Perceptron):
        raise InputError(
            f"{formulation!r} is no convex problem, so it has no KKT conditions to check: solve "
            "it, and compare the classifiers"
        )
    from qpsvm.auditing.general import GeneralJudge  # it loads cvxpy

    return GeneralJudge(data, tol, formulation)


def liblinear_judge(
    data: Dataset, tol: float, C: float, *, squared: bool, l1: bool, bias: float | None
) -> Judge:
    """LIBLINEAR's problem. A positive `bias` is its constant column; None is a free offset."""
    judge = judge_of(SoftMargin(C, offset=bias is None), data, tol)
    if squared:
        require_positive("C", C)
        judge = SquaredHingeJudge(data, judge.tol, float(C), bias is None, l1)
    return PenalizedOffset(data, judge.tol, judge, float(bias)) if bias and bias > 0 else judge
