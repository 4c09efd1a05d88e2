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
    """Judge (θ, θ₀), α, or both as an answer to `formulation` on the data.

    α has one value per row, scaled as a solution's is. Every part that is given must be right; a
    part left out gets its best value. `decimals` also accepts the optimum rounded to that many
    places. The other arguments are those of `solve`.
    """
    require_formulation(formulation)
    data = require_two_classes(any_data(formulation, X, y, options))
    judge = judge_of(formulation, data, tol)
    return verdict_on(judge, as_candidate(judge.data, theta, theta0, alpha, slack), decimals)
