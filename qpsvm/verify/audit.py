"""`audit`: judge a fitted model against the problem that it was itself asked to solve."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from formulations.base import Array, Formulation
from formulations.errors import InputError
from formulations.soft_margin import SoftMargin
from qpsvm.data.dataset import Dataset, as_dataset
from qpsvm.data.labels import as_labels, distinct, listing
from qpsvm.data.matrix import as_matrix, column_names, is_sparse
from qpsvm.solution import Solution
from qpsvm.solvers.outcome import DEFAULT_TOL
from qpsvm.verify.candidate import as_candidate
from qpsvm.verify.check import judge_of, liblinear_judge
from qpsvm.verify.support_vectors import alpha_by_row
from qpsvm.verify.verdict import Verdict, verdict_on


def audit(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, tol: float = DEFAULT_TOL
) -> Verdict:
    """Judge a fitted binary `SVC` or `LinearSVC`, or a `Solution`, on its training data.

    The model may end a `Pipeline` or be the best of a search. No model records its
    `sample_weight`, so pass what `fit` was given.
    """
    if isinstance(model, Solution):
        data = labelled_as(model, as_matrix(X), y, sample_weight=sample_weight)
        _require_columns(X, model.data.d, model.data.feature_names)
        return audit_solution(model, model.formulation, data, tol)
    from sklearn.svm import SVC, LinearSVC

    model, X = _last_step(model, X)
    name = type(model).__name__
    if not isinstance(model, SVC | LinearSVC):
        raise InputError(
            f"audit reads SVC and LinearSVC, not {name}: for a linear model, pass its coef_ and "
            "intercept_ to qpsvm.check with the formulation that it should solve"
        )
    if not hasattr(model, "classes_"):
        raise InputError(f"this {name} is not fitted")
    classes = model.classes_.tolist()
    if len(classes) != 2:
        raise InputError(f"this {name} has {len(classes)} classes, and audit takes two")
    matrix = as_matrix(X)
    _require_columns(X, model.n_features_in_, getattr(model, "feature_names_in_", None))
    if (present := distinct(as_labels(y, matrix.shape[0]))) != classes:
        raise InputError(f"y has the classes {listing(present)}, and the model {listing(classes)}")
    data = as_dataset(matrix, y, sample_weight=sample_weight)
    return (_audit_svc if isinstance(model, SVC) else _audit_linear_svc)(model, data, tol)


def labelled_as(solution: Solution, X: Any, y: Any, **weighting: Any) -> Dataset:
    """The data with the classes, and any standardizing, that the solution was trained with."""
    classes, standardizer = solution.data.classes, solution.data.standardizer
    pair = None if classes.against_rest else (classes.negative, classes.positive)
    data = as_dataset(X, y, positive=classes.positive, classes=pair, **weighting)
    if standardizer is None or data.d != solution.data.d:
        return data
    return replace(data, X=standardizer.apply(data.X), standardizer=standardizer)


def audit_solution(
    solution: Solution, formulation: Formulation, data: Dataset, tol: float
) -> Verdict:
    if solution.theta0 is None:
        raise InputError(f"this solution has no classifier ({solution.status})")
    if data.n != solution.data.n:
        raise InputError(f"the model was trained on {solution.data.n:,} rows, not {data.n:,}")
    judge = judge_of(formulation, data, tol)
    alpha = solution.alpha if judge.takes_alpha else None
    return verdict_on(judge, as_candidate(data, solution.theta, solution.theta0, alpha))


def _last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator inside any pipelines and searches, and X as it reaches that estimator."""
    from sklearn.pipeline import Pipeline

    if hasattr(model, "best_estimator_"):
        return _last_step(model.best_estimator_, X)
    if not isinstance(model, Pipeline):
        return model, X
    try:
        X = model[:-1].transform(X) if len(model) > 1 else X
    except ValueError as error:
        raise InputError(f"the pipeline cannot transform X: {error}") from error
    return _last_step(model[-1], X)


def _require_columns(X: Any, count: int, names: Any) -> None:
    found, given = np.shape(X)[1], column_names(X)
    if found != count:
        raise InputError(f"X has {found} columns but the model has {count}")
    if given is not None and names is not None and list(given) != list(names):
        raise InputError(f"X must have the model's columns in its order: {listing(list(names))}")


def _with_class_weights(data: Dataset, factors: Array) -> Dataset:
    if not (factors > 0).all():
        raise InputError("a class has weight zero: only one class is left")
    return replace(data, weights=data.weights * factors[(data.y > 0).astype(np.intp)])


def _audit_svc(model: Any, data: Dataset, tol: float) -> Verdict:
    if model.shape_fit_[0] != data.n:
        raise InputError(f"the model was fitted on {model.shape_fit_[0]:,} rows, not {data.n:,}")
    data = _with_class_weights(data, model.class_weight_)
    signed = model.dual_coef_
    signed = (signed.toarray() if is_sparse(signed) else signed).ravel()
    if model.kernel != "linear":
        raise InputError(f"the {model.kernel} kernel cannot be audited")
    # support_ miscounts once rows have no weight, so the vectors themselves are looked for.
    alpha = alpha_by_row(data, as_matrix(model.support_vectors_), signed)
    judge = judge_of(SoftMargin(model.C), data, tol)
    candidate = as_candidate(data, model.coef_, model.intercept_, alpha)
    return verdict_on(judge, candidate)


def _audit_linear_svc(model: Any, data: Dataset, tol: float) -> Verdict:
    from sklearn.utils.class_weight import compute_class_weight

    if model.multi_class != "ovr":
        raise InputError("multi_class='crammer_singer' solves another problem than the binary SVM")
    # "balanced" counts the sample weights from scikit-learn 1.7 on, as the fit did.
    counts_weights = "sample_weight" in signature(compute_class_weight).parameters
    weighting = {"sample_weight": data.weights} if counts_weights else {}
    labels = model.classes_[(data.y > 0).astype(np.intp)]
    factors = compute_class_weight(
        model.class_weight, classes=model.classes_, y=labels, **weighting
    )
    judge = liblinear_judge(
        _with_class_weights(data, factors),
        tol,
        model.C,
        squared=model.loss == "squared_hinge",
        l1=model.penalty == "l1",
        bias=model.intercept_scaling if model.fit_intercept else 0.0,
    )
    return verdict_on(judge, as_candidate(data, model.coef_, model.intercept_))
