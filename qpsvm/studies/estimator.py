"""qpsvm as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping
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

from formulations.base import Array, Matrix
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.kernels import RBF, Gamma, Polynomial, Precomputed, as_kernel
from formulations.soft_margin import SoftMargin, SoftMarginDual
from qpsvm.core.attempt import DEFAULT_TOL
from qpsvm.core.inputs import require_formulation
from qpsvm.core.solution import Solution, Status
from qpsvm.core.solve import solve
from qpsvm.data.labels import as_labels, distinct
from qpsvm.data.matrix import as_matrix, is_sparse
from qpsvm.data.rows import Rows
from qpsvm.data.weights import ClassWeight, as_weights, by_class
from qpsvm.studies.jobs import run_all


class SVMClassifier(ClassifierMixin, BaseEstimator):
    """The soft-margin SVM, solved exactly and checked. Several classes go one against the rest.

    `C=inf` is the hard margin. `kernel` is "linear", "rbf", "poly" or "precomputed", with `gamma`,
    `degree` and `coef0` as in `SVC`; or a qpsvm kernel, or a function of two matrices. `n_jobs`
    shares out the classes. The other parameters are those of `solve`.

    `formulation` takes the place of the soft margin, and so of C, the kernel and the offset. Its
    settings, and its kernel's, are parameters such as `formulation__C` and `formulation__gamma`.

    `coef_`, `intercept_`, `dual_coef_`, `support_`, `support_vectors_` and `n_support_` are as in
    `SVC`, with a line per class when there are several. `kkt_` is the check, or a tuple of them.
    A fit that is not verified warns; one that finds no classifier raises.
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
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        formulation = self._formulation()
        # `solve` validates plain arrays itself, in a fraction of scikit-learn's time.
        if _is_plain(X, 2) and _is_plain(y, 1) and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr")
        labels = as_labels(y, X.shape[0])
        classes = _classes(labels, sample_weight, self.class_weight)
        against_rest = partial(
            _solve_for,
            formulation,
            X,
            labels,
            solver=self.solver,
            tol=self.tol,
            time_limit=self.time_limit,
            sample_weight=sample_weight,
            class_weight=self.class_weight,
        )
        if len(classes) <= 2:
            solutions = [against_rest(classes[-1])]
        else:
            solutions = list(run_all(against_rest, ((each,) for each in classes), self.n_jobs))
        for solution in solutions:
            _report_trouble(solution)
        self.classes_ = np.array(classes, dtype=y.dtype)
        self._keep(solutions, X, y)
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
        if self._thetas is None:
            raise AttributeError("coef_ exists only for the linear kernel")
        return self._thetas

    def decision_function(self, X: Any) -> Array:
        """The score of `classes_[1]`; with several classes, a column for each."""
        check_is_fitted(self)
        matrix = as_matrix(validate_data(self, X, reset=False, accept_sparse="csr"))
        if self._thetas is None:
            pairs = zip(self._expansions, self.intercept_, strict=True)
            scores = [expansion.decisions(matrix, theta0) for expansion, theta0 in pairs]
        else:
            scores = list(
                np.array([*map(Rows(matrix).scores, self._thetas)]) + self.intercept_[:, None]
            )
        table = np.column_stack(scores)
        return table[:, 0] if len(scores) == 1 else table

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        winners = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_[winners]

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

    def _keep(self, solutions: list[Solution], X: Matrix, y: NDArray[Any]) -> None:
        """Copy out the model, so that the estimator does not hold on to the training data."""
        alphas: list[Any] = [np.zeros(len(y)) if s.alpha is None else s.alpha for s in solutions]
        used = np.flatnonzero(np.logical_or.reduce([alpha != 0 for alpha in alphas]))
        labels = y[used]
        by_class = [used.compress(labels == label) for label in self.classes_]
        support = np.concatenate(by_class)
        self.support_ = support.astype(np.int32)
        self.n_support_ = np.array([len(rows) for rows in by_class], dtype=np.int32)
        self.dual_coef_ = np.array(
            [a[support] * each.data.y[support] for a, each in zip(alphas, solutions, strict=True)]
        )
        self.intercept_ = np.array([each.theta0 for each in solutions])
        self._expansions = [each.expansion for each in solutions if each.expansion is not None]
        self._thetas = None if self._expansions else np.array([each.theta for each in solutions])
        if any(each.vectors is None for each in self._expansions):
            self.support_vectors_ = np.empty((0, 0))  # a Gram matrix has no rows to keep
        else:
            self.support_vectors_ = X[support] if is_sparse(X) else X.take(support, axis=0)
        self.kkt_ = solutions[0].kkt if len(solutions) == 1 else tuple(s.kkt for s in solutions)


class KnownScores(ClassifierMixin, BaseEstimator):
    """What a scikit-learn scorer needs of a classifier of ±1, on rows whose scores are known."""

    classes_ = np.array([-1, 1])

    def __init__(self, scores: Array) -> None:
        self.scores = scores

    def decision_function(self, X: Any) -> Array:
        return self.scores

    def predict(self, X: Any) -> NDArray[Any]:
        return np.where(self.scores > 0, 1, -1)


def _is_plain(values: object, dimensions: int) -> bool:
    if type(values) is not np.ndarray:
        return False
    return values.dtype.kind in "biuf" and values.ndim == dimensions and values.size > 0


def _classes(labels: NDArray[Any], sample_weight: Any, class_weight: ClassWeight) -> list[Any]:
    """The labels that have any weight, in ascending order."""
    classes = distinct(labels)
    if isinstance(classes[0], Real) and len(classes) > 2:
        check_classification_targets(np.asarray(labels, float))  # it refuses a regression's
    factors = by_class(class_weight, classes) if isinstance(class_weight, Mapping) else {}
    if sample_weight is not None:
        weighted = labels[as_weights(sample_weight, len(labels)) > 0]
        classes = distinct(weighted) if len(weighted) else []
    if not (classes := [each for each in classes if factors.get(each) != 0]):
        raise InputError("every weight is zero")
    return classes


def _solve_for(
    formulation: Formulation, X: Matrix, y: NDArray[Any], positive: Any, **settings: Any
) -> Solution:
    return solve(formulation, X, y, positive=positive, **settings)


def _report_trouble(solution: Solution) -> None:
    if solution.status is Status.OPTIMAL:
        return
    trouble = f"The solve for class {solution.data.classes.positive!r} ended {solution.status}."
    if solution.theta0 is None:
        raise InputError(f"{trouble} {solution.message}")
    warnings.warn(f"{trouble} {solution.message}", ConvergenceWarning, stacklevel=3)
