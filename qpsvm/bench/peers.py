"""LIBSVM and LIBLINEAR, through scikit-learn, and ReHLine."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from formulations.base import Answer, Array, Matrix
from formulations.common_form import CommonForm
from formulations.formulation import Formulation
from formulations.kernels import RBF, Kernel, Polynomial
from qpsvm.bench.machine import version
from qpsvm.bench.stopwatch import Stopwatch
from qpsvm.bench.timed_solver import (
    ENDLESS,
    GAP_OVER_ERROR,
    CannotPose,
    Ladder,
    Reply,
    TimedSolver,
    soft_margin_form,
)
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse

_KERNEL_CACHE_MB = 2000


@dataclass(frozen=True)
class _ScikitLearn(TimedSolver):
    modules = ("sklearn.svm",)

    @property
    def build(self) -> str:
        return version("scikit-learn")

    def ladder(self, accuracy: float) -> Ladder:
        """These bound a gradient, which says little of the error, so every rung is tried."""
        return Ladder.near(1.0)


@dataclass(frozen=True)
class Libsvm(_ScikitLearn):
    def solve(
        self, formulation: Formulation, data: Dataset, tolerance: float | None, watch: Stopwatch
    ) -> Reply:
        from sklearn.svm import SVC

        form = soft_margin_form(formulation, data)
        if not form.offset:
            raise CannotPose("LIBSVM always fits an offset")
        C, weights = _scaled_costs(form, data)
        model = SVC(C=C, **_kernel_parameters(form.kernel))
        if tolerance is not None:
            model.set_params(tol=tolerance, cache_size=_KERNEL_CACHE_MB)
        X = _as_they_like(data.X)
        with watch:
            if form.kernel is not None and model.kernel == "precomputed":
                X = form.kernel.gram(data)
            model.fit(X, data.y, sample_weight=weights)
        signed = model.dual_coef_
        alpha = np.zeros(data.n)
        alpha[model.support_] = np.abs(signed.toarray() if is_sparse(signed) else signed).ravel()
        answer = Answer(None, float(model.intercept_[0]), alpha)
        return Reply(answer, _claim(model.fit_status_ == 0))


@dataclass(frozen=True)
class Liblinear(_ScikitLearn):
    def solve(
        self, formulation: Formulation, data: Dataset, tolerance: float | None, watch: Stopwatch
    ) -> Reply:
        from sklearn.svm import LinearSVC

        C, weights = _scaled_costs(_through_origin(formulation, data), data)
        model = LinearSVC(C=C, loss="hinge", fit_intercept=False, random_state=0)
        if tolerance is not None:
            model.set_params(tol=tolerance, max_iter=ENDLESS)
        X = _as_they_like(data.X)
        with watch:
            model.fit(X, data.y, sample_weight=weights)
        return Reply(Answer(model.coef_[0], 0.0, None), _claim(model.n_iter_ < model.max_iter))


@dataclass(frozen=True)
class Rehline(TimedSolver):
    modules = ("rehline",)

    @property
    def build(self) -> str:
        return version("rehline")

    def ladder(self, accuracy: float) -> Ladder:
        return Ladder.near(GAP_OVER_ERROR * accuracy)

    def solve(
        self, formulation: Formulation, data: Dataset, tolerance: float | None, watch: Stopwatch
    ) -> Reply:
        from rehline import ReHLine

        costs = _through_origin(formulation, data).costs(data.weights)
        # Its loss is Σ max(0, uₜ·θ·xₜ + vₜ).
        model = ReHLine(U=-(costs * data.y)[None], V=costs[None])
        if tolerance is not None:
            model.set_params(tol=tolerance, max_iter=ENDLESS)
        X = _as_they_like(data.X)
        with watch:
            model.fit(X)
        return Reply(Answer(model.coef_, 0.0, None), _claim(model.n_iter_ < model.max_iter))


def _through_origin(formulation: Formulation, data: Dataset) -> CommonForm:
    form = soft_margin_form(formulation, data)
    if form.kernel is not None:
        raise CannotPose("it has no kernels")
    if form.offset:
        raise CannotPose("it cannot leave the offset unpenalized; it needs offset=False")
    return form


def _scaled_costs(form: CommonForm, data: Dataset) -> tuple[float, Array | None]:
    """C, and the weights that make Cwₜ the costs, if they differ from row to row."""
    costs = form.costs(data.weights)
    C = float(costs.max())
    return C, None if costs.min() == C else costs / C


def _kernel_parameters(kernel: Kernel | None) -> dict[str, Any]:
    """SVC's keywords for a kernel. One that it does not have is given as its Gram matrix."""
    if type(kernel) is RBF:
        return {"kernel": "rbf", "gamma": kernel.gamma}
    if type(kernel) is Polynomial:
        return {"kernel": "poly", **asdict(kernel)}
    return {"kernel": "linear" if kernel is None else "precomputed"}


def _as_they_like(X: Matrix) -> Matrix:
    """X in the layout that these libraries work on, so that no conversion is charged to them."""
    if not is_sparse(X):
        return np.ascontiguousarray(X, dtype=float)
    from scipy import sparse

    return sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)  # picks 32-bit indices


def _claim(converged: bool) -> str:
    return "optimal" if converged else "limit"
