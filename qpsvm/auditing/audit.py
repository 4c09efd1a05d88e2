"""`audit`: judge a fitted model against the problem that it was itself asked to solve."""

from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from formulations.base import Array, as_dense
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.kernels import RBF, Kernel, Polynomial, as_kernel
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm.auditing.candidate import as_candidate
from qpsvm.auditing.judge import judge_of, liblinear_judge, price_of_nu
from qpsvm.auditing.parts import Verdicts, each_changed, pairs_of
from qpsvm.auditing.support_vectors import OTHER_LABELS, alpha_at, alpha_by_row
from qpsvm.auditing.training_rows import (
    PIPELINE_DOUBT,
    last_step,
    rows_at_fit,
    solution_doubt,
    weights_doubt,
)
from qpsvm.auditing.verdict import Verdict, verdict_on
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import fitted
from qpsvm.core.solution import Classifier
from qpsvm.data.chunks import is_chunked
from qpsvm.data.dataset import Dataset, as_dataset
from qpsvm.data.labels import NO_CLASS, as_labels, distinct, listing
from qpsvm.data.matrix import as_matrix, column_names
from qpsvm.data.weights import as_weights


def audit(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    extra: Any = None,
    tol: float = DEFAULT_TOL,
) -> Any:
    """Judge a fitted `SVC`, `NuSVC`, `LinearSVC` or `SVMClassifier`, or a `Solution`.

    It returns a `Verdict` or, for several classes or a `CalibratedClassifierCV`, `Verdicts`.
    The model may end a `Pipeline` or be the best of a search. scikit-learn's models do not record
    their `sample_weight`, so pass what `fit` was given; likewise a solution's `extra`. Where there
    are signs that it was fitted on other rows or weights, the verdict is "cannot tell".
    """
    if isinstance(model, Classifier):
        data = labelled_as(model, X, y, sample_weight=sample_weight, extra=extra)
        return audit_solution(model, model.formulation, data, tol, sample_weight is not None)
    last, rows = last_step(model, X)
    if hasattr(last, "calibrated_classifiers_"):
        if rows_at_fit(model, X, y) is not None:
            raise InputError(f"cannot tell. {PIPELINE_DOUBT}")
        return _audit_calibrated(last, rows, y, sample_weight, tol)
    try:
        verdict = _audit_estimator(last, rows, y, sample_weight, tol)
    except InputError:
        if (refitted := rows_at_fit(model, X, y)) is None:
            raise
        try:
            return _audit_estimator(last, refitted, y, sample_weight, tol)
        except InputError:  # its support vectors are not among the rows
            raise InputError(f"cannot tell. {PIPELINE_DOUBT}") from None
    if verdict.ok:
        return verdict
    if (refitted := rows_at_fit(model, X, y)) is None:
        return each_changed(verdict, lambda each: replace(each, doubt=weights_doubt(each)))
    again = _audit_estimator(last, refitted, y, sample_weight, tol)
    return each_changed(again, lambda each: replace(each, doubt=PIPELINE_DOUBT))


def _audit_calibrated(model: Any, X: Any, y: Any, sample_weight: Any, tol: float) -> Verdicts:
    """Each of its classifiers was fitted on the training part of a fold, or the only one on all."""
    from sklearn.model_selection import check_cv
    from sklearn.utils import _safe_indexing as rows_of
    from sklearn.utils import get_tags

    inside, labels = [each.estimator for each in model.calibrated_classifiers_], np.asarray(y)
    if type(inside[0]).__name__ == "FrozenEstimator" or isinstance(model.cv, str):
        raise InputError("this model was fitted before it was calibrated: audit it on its own rows")
    folds, again = [np.arange(len(labels))], None
    if model.ensemble:
        splitter = check_cv(model.cv, labels, classifier=True)
        folds, again = ([rows for rows, _ in splitter.split(X, labels)] for _ in range(2))
    if len(folds) != len(inside) or not all(map(np.array_equal, folds, again or folds)):
        raise InputError("cannot tell. Its folds cannot be made again: give its cv a fixed seed")
    parts: dict[str, Verdict] = {}
    for number, (each, rows) in enumerate(zip(inside, folds, strict=True)):
        own = rows_of(X, rows)
        own = rows_of(own, rows, axis=1) if get_tags(each).input_tags.pairwise else own
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        found = audit(each, own, labels[rows], sample_weight=weights, tol=tol)
        inner = found.parts if isinstance(found, Verdicts) else {"": found}
        parts |= {f"fold {number}, {name}".removesuffix(", "): v for name, v in inner.items()}
    return Verdicts(parts)


def _audit_estimator(
    model: Any, X: Any, y: Any, sample_weight: Any, tol: float
) -> Verdict | Verdicts:
    from sklearn.svm import SVC, LinearSVC, NuSVC

    from qpsvm.studies.estimator import SVMClassifier

    name = type(model).__name__
    if not isinstance(model, SVC | NuSVC | LinearSVC | SVMClassifier):
        raise InputError(
            f"audit reads SVC, NuSVC and LinearSVC, not {name}: for a linear model, pass its coef_ "
            "and intercept_ to qpsvm.check with the formulation that it should solve"
        )
    if not hasattr(model, "classes_"):
        raise InputError(f"this {name} is not fitted")
    classes = model.classes_.tolist()
    matrix = as_matrix(X)
    columns = getattr(model, "n_features_in_", matrix.shape[1])  # a kernel function leaves none
    _require_columns(X, columns, getattr(model, "feature_names_in_", None))
    if (present := distinct(labels := as_labels(y, matrix.shape[0]))) != classes:
        raise InputError(f"y has the classes {listing(present)}, and the model {listing(classes)}")
    part_of, parts = partial(as_dataset, matrix, labels, sample_weight=sample_weight), {}
    if isinstance(model, SVC | NuSVC):
        if model.shape_fit_[0] != len(labels):
            raise InputError(
                f"the model was fitted on {model.shape_fit_[0]:,} rows, not {len(labels):,}"
            )
        if len(classes) == 2:
            return _audit_svc(model, part_of(), tol)
        for pair, alone in pairs_of(model, labels, as_weights(sample_weight, len(labels))):
            data = part_of(classes=pair, positive=pair[1])
            parts[f"{pair[1]!r} against {pair[0]!r}"] = _audit_svc(alone, data, tol)
        return Verdicts(parts)
    if isinstance(model, SVMClassifier):
        return _audit_own(
            model, part_of(class_weight=model.class_weight, multiclass=model.multiclass), tol
        )
    for line, label in enumerate(classes[1:] if len(classes) == 2 else classes):
        found = _audit_linear_svc(model, line, labels, part_of(positive=label), tol)
        parts[f"{label!r} against the rest"] = found
    return found if len(classes) == 2 else Verdicts(parts)


def _audit_own(model: Any, data: Dataset, tol: float) -> Verdict | Verdicts:
    formulation, data = fitted(model._formulation(), data)
    if model.support_.max(initial=0) >= data.n:
        raise InputError(f"the model was fitted on more rows than {data.n:,}")
    verdicts = []
    for line, (rows, part) in enumerate(data.parts()):
        judge = judge_of(formulation, part, tol)
        signed = np.bincount(model.support_, model.dual_coef_[line], data.n)[rows]
        alpha: Any = signed * part.y if judge.problem.checks_alpha else None
        if judge.form is not None and not judge.form.loss.lo and alpha.min() < 0:
            raise InputError(OTHER_LABELS)
        theta = model.coef_[line] if hasattr(model, "coef_") else None
        verdicts.append(verdict_on(judge, as_candidate(part, theta, model.intercept_[line], alpha)))
    return verdicts[0] if len(verdicts) == 1 else Verdicts.of(data, verdicts)


def labelled_as(solution: Classifier, X: Any, y: Any, **weighting: Any) -> Dataset:
    """The data with the classes, standardizing and feature map that the solution was given."""
    mapping, known = solution.data.feature_map, solution.data.inputs
    classes, standardizer = known.classes, known.standardizer
    # A file's spelling of a class may not be the model's.
    if not is_chunked(X) and (labels := as_labels(y, np.shape(X)[0])).dtype.kind == "U":
        places = known.places_of(labels)
        y = np.where(places == NO_CLASS, labels, np.array([*map(str, classes.labels)])[places])
    choice = (
        {"multiclass": known.several.multiclass}
        if known.has_parts
        else {"positive": classes.positive}
    )
    kept = None if classes.against_rest else classes.labels
    data = as_dataset(X, y, classes=kept, **choice, **weighting)
    _require_columns(X, known.d, known.feature_names)
    if standardizer is not None:
        data = replace(
            data, X=standardizer.apply(data.X), standardizer=standardizer, given_means=None
        )
    return data if mapping is None else data.transformed(False, mapping.function)


def audit_solution(
    solution: Any, formulation: Formulation, data: Dataset, tol: float, weighted: bool
) -> Verdict | Verdicts:
    """Unless the data is `weighted` already, it gets the weights that the solution records."""
    solution.require_classifier()
    if data.has_parts:
        formulation, data = fitted(formulation, data)
        pairs = zip(solution.parts.values(), data.parts(), strict=True)
        found: Any = (audit_solution(s, formulation, part, tol, weighted) for s, (_, part) in pairs)
        return Verdicts.of(data, found)
    if data.total_rows != solution.data.n:
        raise InputError(
            f"the model was trained on {solution.data.n:,} rows, not {data.total_rows:,}"
        )
    if not weighted and len(solution.data.weights) and data.survey is None:
        data = replace(data, weights=solution.data.weights)
    judge = judge_of(formulation, data, tol)
    alpha = solution.alpha if judge.problem.checks_alpha else None
    verdict = verdict_on(judge, as_candidate(data, solution.theta, solution.theta0, alpha))
    if verdict.ok:
        return verdict
    return replace(verdict, doubt=solution_doubt(solution, verdict, weighted))


def _require_columns(X: Any, count: int, names: Any) -> None:
    found, given = (X.shape if is_chunked(X) else np.shape(X))[1], column_names(X)
    if found != count:
        raise InputError(f"X has {found} columns but the model has {count}")
    if given is not None and names is not None and list(given) != list(names):
        raise InputError(f"X must have the model's columns in its order: {listing(list(names))}")


def _with_class_weights(data: Dataset, factors: Array) -> Dataset:
    if not (factors > 0).all():
        raise InputError("a class has weight zero: only one class is left")
    return replace(data, weights=data.weights * factors[(data.y > 0).astype(np.intp)])


def _audit_svc(model: Any, data: Dataset, tol: float) -> Verdict:
    if not model.nu:  # NuSVC takes class weights, and LIBSVM's ν-SVM never reads them
        data = _with_class_weights(data, model.class_weight_)
    signed = model.dual_coef_
    signed = as_dense(signed).ravel()
    if model.support_vectors_.shape[0]:
        alpha = alpha_by_row(data, as_matrix(model.support_vectors_), signed)
    else:
        alpha = alpha_at(data, model.support_, signed)
    kernel = _kernel(model)
    C, *notes = price_of_nu(alpha, model.nu, data) if model.nu else (model.C,)
    formulation = SoftMargin(C) if kernel is None else SoftMarginDual(C, kernel=kernel)
    candidate = as_candidate(data, model.coef_ if kernel is None else None, model.intercept_, alpha)
    return verdict_on(judge_of(formulation, data, tol), candidate, notes=tuple(notes))


def _kernel(model: Any) -> Kernel | None:
    if model.kernel == "sigmoid":
        raise InputError("the sigmoid kernel is not semidefinite, so its problem is not convex")
    if model.kernel == "rbf":
        return RBF(model._gamma)  # the number that "scale" or "auto" came to in the fit
    if model.kernel == "poly":
        return Polynomial(model.degree, model._gamma, model.coef0)
    return as_kernel(model.kernel)


def _audit_linear_svc(model: Any, line: int, labels: Any, data: Dataset, tol: float) -> Verdict:
    from sklearn.utils.class_weight import compute_class_weight

    if model.multi_class != "ovr":
        raise InputError("multi_class='crammer_singer' solves another problem than the binary SVM")
    # "balanced" counts the sample weights from scikit-learn 1.7 on, as the fit did.
    counts_weights = "sample_weight" in signature(compute_class_weight).parameters
    weighting = {"sample_weight": data.weights} if counts_weights else {}
    factors = compute_class_weight(
        model.class_weight,
        classes=model.classes_,
        y=np.asarray(labels, model.classes_.dtype),
        **weighting,
    )
    if len(factors) > 2:  # LIBLINEAR gives the rest no class's weight
        factors = np.array([1.0, factors[line]])
    judge = liblinear_judge(
        _with_class_weights(data, factors),
        tol,
        model.C,
        squared=model.loss == "squared_hinge",
        l1=model.penalty == "l1",
        bias=model.intercept_scaling if model.fit_intercept else 0.0,
    )
    theta0 = model.intercept_[line] if model.fit_intercept else 0.0
    return verdict_on(judge, as_candidate(data, model.coef_[[line]], theta0))
