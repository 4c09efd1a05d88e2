"""qpsvm as a scikit-learn classifier."""

import warnings
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from formulations.base import Array, Indices, Matrix
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.kernels import RBF, Gamma, Polynomial, Precomputed, as_kernel
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import DataOptions, any_data, fitted, require_formulation
from qpsvm.core.multiclass import JointScores
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import solve
from qpsvm.data.chunks import NOT_IN_CHUNKS, by_chunk, is_chunked
from qpsvm.data.labels import Classes, Multiclass, SeveralClasses, as_labels, distinct
from qpsvm.data.matrix import as_matrix, is_sparse
from qpsvm.data.weights import ClassWeight
from qpsvm.studies.jobs import run_all, worker_count


class SVMClassifier(ClassifierMixin, BaseEstimator):
    """The soft-margin SVM as a scikit-learn classifier, solved exactly and checked.

    A fit that is not verified gives a `ConvergenceWarning`. One that finds no classifier raises
    `InputError`. The other parameters are those of `solve`.

    Args:
        C: The price of slack, as in `SVC`. `inf` is the hard margin.
        formulation: Any other formulation. It brings its own C, kernel and offset, which a search
            varies as `formulation__C`, `formulation__gamma` and so on.
        kernel: "linear", "rbf", "poly" or "precomputed", with `gamma`, `degree` and `coef0` as in
            `SVC`. A qpsvm kernel or a function of two matrices also works.
        offset: Whether to fit the intercept, which is never penalized.
        n_jobs: Workers for the parts, when there are more than two classes.

    Attributes:
        classes_: The labels that have any weight, in ascending order.
        coef_: θ, with a line for each part. It exists for the linear kernel, and is dense.
        intercept_: θ₀ for each part.
        support_: The rows with α ≠ 0 in any part, grouped by class. `support_vectors_` holds those
            rows, and `n_support_` counts them by class.
        dual_coef_: αy with a line for each part, so `coef_` is `dual_coef_ @ support_vectors_`.
        kkt_: The check, or a tuple of them if there are several parts.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        formulation: Formulation | None = None,
        kernel: Any = "linear",
        gamma: Gamma = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        offset: bool = True,
        class_weight: ClassWeight = None,
        multiclass: Multiclass = "ovr",
        solver: str = "auto",
        tol: float = DEFAULT_TOL,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.formulation = formulation
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.offset = offset
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        formulation = self._formulation()
        if is_chunked(X):
            raise InputError(NOT_IN_CHUNKS)
        # `solve` validates plain arrays itself, in a fraction of scikit-learn's time.
        if _is_plain(X, 2) and _is_plain(y, 1) and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr")
        labels = as_labels(y, X.shape[0])
        if isinstance(labels[0], Real) and len(distinct(labels)) > 2:
            check_classification_targets(np.asarray(labels, float))  # it refuses a regression's
        weighting = DataOptions(sample_weight=sample_weight, class_weight=self.class_weight)
        formulation, data = fitted(
            formulation, any_data(formulation, X, labels, weighting, self.multiclass)
        )
        fit = partial(
            solve, formulation, solver=self.solver, tol=self.tol, time_limit=self.time_limit
        )
        if self.n_jobs is None or worker_count(self.n_jobs) == 1:
            several: Any = fit(data)
            solutions = list(several.parts.values())
        else:
            solutions = list(run_all(fit, ((part,) for _, part in data.parts()), self.n_jobs))
        for name, solution in zip(data.several.parts, solutions, strict=True):
            _report_trouble(name, solution)
        self._classes = data.classes
        self.classes_ = np.array(data.classes.labels, dtype=y.dtype)
        self._keep(solutions, X, data.y)
        return self

    def set_params(self, **params: Any) -> Self:
        """A formulation cannot be changed, so a changed copy takes its place."""
        prefix = "formulation__"
        own = {k.removeprefix(prefix): params.pop(k) for k in [*params] if k.startswith(prefix)}
        super().set_params(**params)
        if own:
            if self.formulation is None:
                raise InputError(f"{prefix}{min(own)} needs a formulation")
            self.formulation = self.formulation.with_params(**own)
        return self

    @property
    def coef_(self) -> Array:
        check_is_fitted(self)
        if self._scores.thetas is None:
            raise AttributeError("coef_ exists only for the linear kernel")
        return self._scores.thetas

    def decision_function(self, X: Any) -> Array:
        """The score of `classes_[1]`; with several classes, a column for each."""
        if is_chunked(X):
            count = len(self.classes_)
            return by_chunk(self.decision_function, X, np.empty((0, count) if count > 2 else 0))
        return _as_in_sklearn(self._part_scores(X), self._classes)

    def predict(self, X: Any) -> NDArray[Any]:
        if is_chunked(X):
            return by_chunk(self.predict, X, self.classes_)
        scores = self._part_scores(X)
        return self.classes_[self._classes.winners(scores)]

    def _part_scores(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._scores(as_matrix(validate_data(self, X, reset=False, accept_sparse="csr")))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kkt_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        named = isinstance(self.kernel, str) and self.kernel.lower() == "precomputed"
        kernel = getattr(self.formulation, "kernel", self.kernel)
        tags.input_tags.pairwise = named or isinstance(kernel, Precomputed)
        tags.input_tags.sparse = True
        return tags

    def _formulation(self) -> Formulation:
        if self.formulation is not None:
            require_formulation(self.formulation)
            plain = SVMClassifier()
            for name in ("C", "kernel", "gamma", "degree", "coef0", "offset"):
                if not np.array_equal(getattr(self, name), getattr(plain, name)):
                    raise InputError(f"with a formulation, set {name} there: formulation__{name}")
            return self.formulation
        kernel = as_kernel(self.kernel)
        if kernel is None:
            return SoftMargin(self.C, offset=self.offset)
        if isinstance(kernel, Precomputed) and kernel.matrix is not None:
            raise InputError('pass the Gram matrix as X, with kernel="precomputed"')
        if isinstance(self.kernel, str) and isinstance(kernel, RBF):
            kernel = RBF(self.gamma)
        elif isinstance(self.kernel, str) and isinstance(kernel, Polynomial):
            kernel = Polynomial(self.degree, self.gamma, self.coef0)
        return SoftMarginDual(self.C, offset=self.offset, kernel=kernel)

    def _keep(self, solutions: list[Solution], X: Matrix, places: Array) -> None:
        """Copy out the model, so that the estimator does not hold on to the training data."""
        signed = [_signed_alpha(each) for each in solutions]
        used = np.unique(np.concatenate([rows for rows, _ in signed]))
        order = np.argsort(places[used], kind="stable")
        self.support_ = used[order].astype(np.int32)
        counts = np.bincount(places[used].astype(int), minlength=len(self.classes_))
        self.n_support_ = counts.astype(np.int32)
        coefficients = np.zeros((len(solutions), len(used)))
        for line, (rows, values) in zip(coefficients, signed, strict=True):
            line[np.searchsorted(used, rows)] = values
        self.dual_coef_ = coefficients[:, order]
        self._scores = JointScores(solutions)
        self.intercept_ = self._scores.theta0
        if isinstance(solutions[0].formulation.kernel, Precomputed):
            self.support_vectors_ = np.empty((0, 0))  # a Gram matrix has no rows to keep
        else:
            self.support_vectors_ = X[used[order]] if is_sparse(X) else X.take(used[order], axis=0)
        self.kkt_ = solutions[0].kkt if len(solutions) == 1 else tuple(s.kkt for s in solutions)


class KnownScores(ClassifierMixin, BaseEstimator):
    """What a scikit-learn scorer needs of a classifier, on rows whose scores are known."""

    def __init__(self, classes: Classes | SeveralClasses, scores: Array) -> None:
        self.classes, self.scores = classes, scores
        self.classes_ = np.array(classes.labels if len(classes.labels) > 2 else [-1, 1])

    def decision_function(self, X: Any) -> Array:
        return _as_in_sklearn(self.scores, self.classes)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.classes.winners(self.scores)]


def _as_in_sklearn(scores: Array, classes: Any) -> Array:
    return scores.ravel() if len(classes.labels) == 2 else classes.class_scores(scores)


def _signed_alpha(solution: Solution) -> tuple[Indices, Array]:
    """The support vectors' rows, and their αₜyₜ."""
    alpha, data = solution.alpha, solution.data
    used = np.empty(0, np.intp) if alpha is None else np.flatnonzero(alpha != 0)
    return data.row_numbers[used], data.y[used] * (0.0 if alpha is None else alpha[used])


def _is_plain(values: object, dimensions: int) -> bool:
    if type(values) is not np.ndarray:
        return False
    return values.dtype.kind in "biuf" and values.ndim == dimensions and values.size > 0


def _report_trouble(part: str, solution: Solution) -> None:
    if solution.status is Status.OPTIMAL:
        return
    trouble = f"The solve for class {part} ended {solution.status}. {solution.message}"
    if not solution.has_classifier:
        raise InputError(trouble)
    warnings.warn(trouble, ConvergenceWarning, stacklevel=3)
