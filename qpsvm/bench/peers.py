"""Other people's SVM solvers, each set up as a skilled user would."""

import math
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from formulations.base import Answer, Array, Matrix, as_dense
from formulations.common_form import CommonForm
from formulations.kernels import RBF, Kernel, Polynomial
from formulations.losses import squared_hinge
from qpsvm.bench.machine import version
from qpsvm.bench.timed_solver import (
    ENDLESS,
    GAP_OVER_ERROR,
    Call,
    CannotPose,
    Ladder,
    Reply,
    TimedSolver,
    soft_margin_form,
)
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse
from qpsvm.data.rows import Rows
from qpsvm.solvers.cvxpy.quirks import quirks_of

_KERNEL_CACHE_MB = 2000
_MOST_GRAM_ROWS = 12_000
_MOST_DENSE_ROWS = 1500


@dataclass(frozen=True)
class _ScikitLearn(TimedSolver):
    modules: ClassVar[tuple[str, ...]] = ("sklearn.svm",)

    @property
    def build(self) -> str:
        return version("scikit-learn")

    def ladder(self, accuracy: float) -> Ladder:
        """These bound a gradient, which says little of the error, so every rung is tried."""
        return Ladder.near(1.0)


@dataclass(frozen=True)
class Libsvm(_ScikitLearn):
    """`SVC` or `NuSVC`. With `on_gram`, the Gram matrix is first built by BLAS, on the clock."""

    on_gram: bool = False

    def solve(self, call: Call) -> Reply:
        formulation, data, tolerance, watch, _ = call
        svm, form = import_module(self.modules[0]), formulation.common_form(data)
        if form is None or form.nu is None:
            form = soft_margin_form(formulation, data)
        if not form.offset:
            raise CannotPose("LIBSVM always fits an offset")
        C, weights = _scaled_costs(form, data)
        model = svm.SVC(C=C) if form.nu is None else svm.NuSVC(nu=form.nu)
        model.set_params(**_kernel_parameters(form.kernel))
        if tolerance is not None:
            model.set_params(tol=tolerance, cache_size=_KERNEL_CACHE_MB)
        if self.on_gram:
            _require_rows(data, _MOST_GRAM_ROWS)
            model.set_params(kernel="precomputed")
        X = _as_they_like(data.X)
        with watch:
            if model.kernel == "precomputed":
                X = _gram(form, data)
            model.fit(X, data.y, sample_weight=weights)
        signed = model.dual_coef_
        alpha = np.zeros(data.n)
        alpha[model.support_] = np.abs(as_dense(signed)).ravel()
        answer = Answer(None, float(model.intercept_[0]), alpha, math.nan)
        return Reply(answer, _claim(model.fit_status_ == 0), getattr(model, "n_iter_", None))


@dataclass(frozen=True)
class Intelex(Libsvm):
    """The same two estimators from the Extension for Scikit-learn, which runs on oneDAL."""

    modules = ("sklearnex.svm",)

    @property
    def build(self) -> str:
        return version("scikit-learn-intelex")


@dataclass(frozen=True)
class Liblinear(_ScikitLearn):
    """`LinearSVC`. A `bias` lets it try a free offset, as a penalized column of that value."""

    dual: bool = True
    bias: float = 0.0

    def solve(self, call: Call) -> Reply:
        from sklearn.svm import LinearSVC

        formulation, data = call.formulation, call.data
        form, loss = formulation.common_form(data), "squared_hinge"
        if form is None or form.loss != squared_hinge() or not form.penalty.is_plain:
            form, loss = soft_margin_form(formulation, data), "hinge"
            if not self.dual:
                raise CannotPose("its primal solver takes only the squared hinge")
        C, weights = _scaled_costs(_linear(form, bool(self.bias)), data)
        model = LinearSVC(C=C, loss=loss, dual=self.dual, fit_intercept=form.offset, random_state=0)
        model.set_params(intercept_scaling=self.bias or 1.0)
        claim = _fit(model, call, data.y, sample_weight=weights)
        answer = Answer(model.coef_[0], float(np.sum(model.intercept_)), None)
        return Reply(answer, claim, model.n_iter_)


@dataclass(frozen=True)
class PiqpOnGram(TimedSolver):
    """PIQP's dense solver on the dual, with the Gram matrix built on the clock."""

    modules = ("piqp",)

    @property
    def build(self) -> str:
        return version("piqp")

    def ladder(self, accuracy: float) -> Ladder:
        return Ladder.near(GAP_OVER_ERROR * accuracy)

    def solve(self, call: Call) -> Reply:
        import piqp

        formulation, data, tolerance, watch, _ = call
        form, y = soft_margin_form(formulation, data), data.y
        _require_rows(data, _MOST_DENSE_ROWS)
        balance = {"A": np.asfortranarray(y[None]), "b": np.zeros(1)} if form.offset else {}
        box = {"x_l": np.zeros(data.n), "x_u": form.costs(data.weights)}
        with watch:
            solver = piqp.DenseSolver()
            for name in quirks_of("piqp").tolerances if tolerance else ():
                setattr(solver.settings, name, tolerance)
            solver.setup((_gram(form, data) * y * y[:, None]).T, -np.ones(data.n), **balance, **box)
            status = solver.solve()
        answer = Answer(None, float(np.sum(solver.result.y)), np.array(solver.result.x))
        return Reply(answer, _claim(status == piqp.PIQP_SOLVED), solver.result.info.iter)


@dataclass(frozen=True)
class Rehline(TimedSolver):
    modules = ("rehline",)

    @property
    def build(self) -> str:
        return version("rehline")

    def ladder(self, accuracy: float) -> Ladder:
        return Ladder.near(GAP_OVER_ERROR * accuracy)

    def solve(self, call: Call) -> Reply:
        from rehline import ReHLine

        formulation, data = call.formulation, call.data
        costs = _linear(soft_margin_form(formulation, data)).costs(data.weights)
        # Its loss is Σ max(0, uₜ·θ·xₜ + vₜ).
        model = ReHLine(U=-(costs * data.y)[None], V=costs[None])
        claim = _fit(model, call)
        answer = Answer(model.coef_, 0.0, None)
        return Reply(answer, claim, model.n_iter_)


def _fit(model: Any, call: Call, *labels: Array, **weighting: Array | None) -> str:
    """Fit an estimator that has `tol` and `max_iter`, on the clock, and give its claim."""
    if call.tolerance is not None:
        model.set_params(tol=call.tolerance, max_iter=ENDLESS)
    X = _as_they_like(call.data.X)
    with call.watch:
        model.fit(X, *labels, **weighting)
    return _claim(model.n_iter_ < model.max_iter)


def _linear(form: CommonForm, takes_offset: bool = False) -> CommonForm:
    if form.kernel is not None:
        raise CannotPose("it has no kernels")
    if form.offset and not takes_offset:
        raise CannotPose("it cannot leave the offset unpenalized; it needs offset=False")
    return form


def _require_rows(data: Dataset, most: int) -> None:
    if data.n > most:
        raise CannotPose(f"it holds the whole Gram matrix, and so takes up to {most:,} rows")


def _gram(form: CommonForm, data: Dataset) -> Array:
    return Rows(data.X).gram if form.kernel is None else form.kernel.gram(data)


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
