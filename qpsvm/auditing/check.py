"""`check`: judge an answer to a formulation."""

from typing import Any, Unpack

from formulations.formulation import Formulation
from qpsvm.auditing.candidate import as_candidate
from qpsvm.auditing.judge import judge_of
from qpsvm.auditing.verdict import Verdict, verdict_on
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import DataOptions, any_data, require_formulation, require_two_classes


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
    **options: Unpack[DataOptions],
) -> Verdict:
    """Judge an answer to a formulation, wherever it came from.

    Every part that is given must be right, and a part that is left out gets its best value. The
    other keywords are those of `solve`.

    Args:
        theta: θ. A formulation with a kernel takes α in its place.
        theta0: θ₀.
        alpha: A value for each row, scaled as `Solution.alpha` is, without the label's sign.
        slack: ξ. It fails if it is further than 10√tol from max(0, 1 − mₜ).
        decimals: Also accept an optimum that was correctly rounded to this many places. Any
            optimal θ₀ or α counts, but with a kernel only the α that `solve` finds.
    """
    require_formulation(formulation)
    data = require_two_classes(any_data(formulation, X, y, options))
    judge = judge_of(formulation, data, tol)
    return verdict_on(judge, as_candidate(judge.data, theta, theta0, alpha, slack), decimals)
