"""Pose a formulation on data, as the kind of problem that it says it is."""

from dataclasses import replace

from formulations.formulation import Formulation
from qpsvm.certify.counting import BaselineProblem, ZeroOneProblem
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.problem import Problem
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows, far_centre
from qpsvm.kernels.rows import FeatureRows, explicit_features, kernel_rows

_NOT_CONVEX = {"integer": ZeroOneProblem, "baseline": BaselineProblem}


def pose(formulation: Formulation, data: Dataset) -> Problem:
    """Both are as `prepare` leaves them."""
    kind, kernel, form = formulation.problem_kind, formulation.kernel, formulation.common_form(data)
    # A dual that is no member is declared on the rows as they are, and so is its θ₀.
    shifts = kind == "convex" and (form is not None or not formulation.is_dual)
    if kernel is None:
        rows = Rows(data.X, far_centre(data.X) if shifts and formulation.offset else None)
    elif form is not None and (features := explicit_features(kernel, data, form.C)):
        rows, form = FeatureRows(data, features, form.offset), replace(form, kernel=None)
    else:
        rows = kernel_rows(data, kernel, formulation.offset and form is not None)
    centre = rows.centre
    if form is not None:
        return FamilyProblem.on(formulation, data, form, rows, centre)
    if kind != "convex":
        return _NOT_CONVEX[kind](rows, data.y, formulation=formulation, data=data)
    from qpsvm.certify.conic.problem import ConicProblem  # it loads cvxpy

    return ConicProblem(rows, data.y, centre=centre, formulation=formulation, data=data)
