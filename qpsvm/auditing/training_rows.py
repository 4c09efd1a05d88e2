"""Find the rows that a model was fitted on, or say why the given ones may not be those."""

from dataclasses import replace
from typing import Any

import numpy as np

from formulations.common_form import HINGE
from formulations.errors import InputError
from qpsvm.auditing.verdict import Verdict
from qpsvm.core.solution import Solution
from qpsvm.data.matrix import as_matrix

PIPELINE_DOUBT = (
    "A step of the pipeline gives other rows while it is fitted than it does afterwards, so the "
    "rows that the model saw cannot be made again. Audit the last step on those rows."
)
_WEIGHTS = "Give the weights that it was fitted with."
_INSIDE = 0.99  # a margin that no solver would leave with a free α


def last_step(model: Any, X: Any, y: Any = None) -> tuple[Any, Any]:
    """The estimator inside any pipelines and searches, and X as it reaches that estimator.

    With y, copies of the steps are fitted again, and X is as they gave it during that fit. It is
    None if that is no different from what they give afterwards.
    """
    from sklearn.base import clone
    from sklearn.pipeline import Pipeline

    differs = False
    while hasattr(model, "best_estimator_") or isinstance(model, Pipeline):
        if not isinstance(model, Pipeline):
            model = model.best_estimator_
            continue
        steps, model = model[:-1], model[-1]
        try:
            if len(steps) and y is None:
                X = steps.transform(X)
            elif len(steps):
                copy = clone(steps)
                X, later = copy.fit_transform(X, y), copy.transform(X)
                differs = differs or not _alike(as_matrix(X), as_matrix(later))
        except ValueError as error:
            raise InputError(f"the pipeline cannot transform X: {error}") from error
    return model, X if y is None or differs else None


def rows_at_fit(model: Any, X: Any, y: Any) -> Any:
    """None unless a step, such as a target encoder, treats its training rows specially."""
    return last_step(model, X, y)[1]


def solution_doubt(solution: Solution, verdict: Verdict, weighted: bool) -> str:
    known, given = solution.data, verdict.judge.data
    prints: Any = known.fingerprint, given.fingerprint
    if (
        prints[0] is not None
        and prints[1] is not None
        and not np.allclose(prints[0], prints[1], 1e-12, 1e-12)
    ):
        return "These are not the rows that the model was fitted on, or not in their order."
    if given.survey is not None and len(known.weights):
        return "" if weighted or (known.weights == 1).all() else f"It had weights. {_WEIGHTS}"
    if not len(known.weights):
        return (
            "" if weighted or not solution.kkt.ok else f"This model records no weights. {_WEIGHTS}"
        )
    same = np.allclose(known.weights, given.weights, 1e-12, 0)
    return (
        "" if same else "These are not the weights that the model was fitted with: leave them out."
    )


def weights_doubt(verdict: Verdict) -> str:
    """A row inside the margin has its cost for α, so α shows the weights that the fit had."""
    judge, alpha = verdict.judge, verdict.candidate.alpha
    if (
        alpha is None
        or judge.form is None
        or judge.form.loss != HINGE
        or not np.isfinite(judge.form.C)
    ):
        return ""
    shown, given = alpha / judge.form.C, judge.data.weights
    weights = np.where((verdict.answer.margins < _INSIDE) | (shown > given), shown, given)
    if np.allclose(weights, given, 1e-6, 0) or not weights.any():
        return ""
    other = replace(judge, data=replace(judge.data, weights=weights)).assess(verdict.candidate)
    explained = other.kkt.gap < 1e-3 and other.kkt.doubt[1] < verdict.kkt.doubt[1] / 10
    return f"Its α shows that the rows had other weights. {_WEIGHTS}" if explained else ""


def _alike(first: Any, second: Any) -> bool:
    return (
        first.shape == second.shape and abs(first - 1.0 * second).max() <= 1e-9 * abs(first).max()
    )
