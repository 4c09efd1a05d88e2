"""Support vector machines as quadratic programs: solved exactly, and checked from the data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qpsvm import _shadowing

_shadowing.require_our_formulations()

if TYPE_CHECKING:
    from formulations.base import Formulation as Formulation
    from formulations.custom import Custom as Custom
    from formulations.errors import InputError as InputError
    from formulations.features import PolynomialFeatures as PolynomialFeatures
    from formulations.hard_margin import HardMargin as HardMargin
    from formulations.hard_margin import HardMarginDual as HardMarginDual
    from formulations.hinge import C_from_lam as C_from_lam
    from formulations.hinge import RegularizedHinge as RegularizedHinge
    from formulations.hinge import lam_from_C as lam_from_C
    from formulations.kernels import RBF as RBF
    from formulations.kernels import FunctionKernel as FunctionKernel
    from formulations.kernels import Kernel as Kernel
    from formulations.kernels import Polynomial as Polynomial
    from formulations.kernels import Precomputed as Precomputed
    from formulations.perceptron import Perceptron as Perceptron
    from formulations.soft_margin import SoftMargin as SoftMargin
    from formulations.soft_margin import SoftMarginDual as SoftMarginDual
    from formulations.variants import L1SVM as L1SVM
    from formulations.variants import NuSVM as NuSVM
    from formulations.variants import SquaredHinge as SquaredHinge
    from formulations.zero_one import ZeroOne as ZeroOne
    from qpsvm.auditing.audit import audit as audit
    from qpsvm.auditing.check import check as check
    from qpsvm.auditing.verdict import Verdict as Verdict
    from qpsvm.bench.generators import generate as generate
    from qpsvm.bench.result import Benchmark as Benchmark
    from qpsvm.bench.run import benchmark as benchmark
    from qpsvm.certify.conic.check import check_problem as check_problem
    from qpsvm.core.solution import Solution as Solution
    from qpsvm.core.solution import Status as Status
    from qpsvm.core.solve import declare as declare
    from qpsvm.core.solve import solve as solve
    from qpsvm.data.dataset import Dataset as Dataset
    from qpsvm.data.dataset import as_dataset as as_dataset
    from qpsvm.io.export import quadratic_program as quadratic_program
    from qpsvm.io.models.model import load as load
    from qpsvm.io.readers.options import ReadOptions as ReadOptions
    from qpsvm.io.readers.read import read_dataset as read_dataset
    from qpsvm.solvers.native.warm_up import warm_up as warm_up
    from qpsvm.studies.compare import Comparison as Comparison
    from qpsvm.studies.compare import compare as compare
    from qpsvm.studies.estimator import SVMClassifier as SVMClassifier
    from qpsvm.studies.loocv import LeaveOneOut as LeaveOneOut
    from qpsvm.studies.loocv import loocv as loocv
    from qpsvm.studies.path import path as path
    from qpsvm.studies.tune import tune as tune
    from qpsvm.studies.tuning import Tuning as Tuning

__version__ = "0.1.0"

# Each module loads when one of its names is first used, so that `import qpsvm` costs nothing.
_EXPORTS = {
    "formulations.base": ["Formulation"],
    "formulations.custom": ["Custom"],
    "formulations.errors": ["InputError"],
    "formulations.features": ["PolynomialFeatures"],
    "formulations.hard_margin": ["HardMargin", "HardMarginDual"],
    "formulations.hinge": ["C_from_lam", "RegularizedHinge", "lam_from_C"],
    "formulations.kernels": ["RBF", "FunctionKernel", "Kernel", "Polynomial", "Precomputed"],
    "formulations.perceptron": ["Perceptron"],
    "formulations.soft_margin": ["SoftMargin", "SoftMarginDual"],
    "formulations.variants": ["L1SVM", "NuSVM", "SquaredHinge"],
    "formulations.zero_one": ["ZeroOne"],
    "qpsvm.bench.generators": ["generate"],
    "qpsvm.bench.result": ["Benchmark"],
    "qpsvm.bench.run": ["benchmark"],
    "qpsvm.data.dataset": ["Dataset", "as_dataset"],
    "qpsvm.io.readers.options": ["ReadOptions"],
    "qpsvm.io.readers.read": ["read_dataset"],
    "qpsvm.certify.conic.check": ["check_problem"],
    "qpsvm.io.export": ["quadratic_program"],
    "qpsvm.studies.estimator": ["SVMClassifier"],
    "qpsvm.core.solve": ["declare", "solve"],
    "qpsvm.core.solution": ["Solution", "Status"],
    "qpsvm.solvers.native.warm_up": ["warm_up"],
    "qpsvm.io.models.model": ["load"],
    "qpsvm.studies.compare": ["Comparison", "compare"],
    "qpsvm.studies.loocv": ["LeaveOneOut", "loocv"],
    "qpsvm.studies.path": ["path"],
    "qpsvm.auditing.audit": ["audit"],
    "qpsvm.auditing.check": ["check"],
    "qpsvm.auditing.verdict": ["Verdict"],
    "qpsvm.studies.tune": ["tune"],
    "qpsvm.studies.tuning": ["Tuning"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qpsvm' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
