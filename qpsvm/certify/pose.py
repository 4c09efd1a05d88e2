"""Pose a formulation on data, as the kind of problem that it says it is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from formulations.formulation import Formulation
from qpsvm.certify.counting import BaselineProblem, ZeroOneProblem
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.inputs import require_one_problem
from qpsvm.core.problem import Problem
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows, far_centre
from qpsvm.kernels.rows import FeatureRows, KernelRows, explicit_features, kernel_rows

_MOST_SHARED_ROWS = 5000  # past this, pairs of classes ask for a small share of a Gram matrix
_NOT_CONVEX = {"integer": ZeroOneProblem, "baseline": BaselineProblem}


def pose(formulation: Formulation, data: Dataset, known: Rows | None = None) -> Problem:
    """Both are as `prepare` leaves them. A kernel's rows may be `known` already."""
    require_one_problem(data)
    kind, kernel, form = formulation.problem_kind, formulation.kernel, formulation.common_form(data)
    # A dual that is no member is declared on the rows as they are, and so is its θ₀.
    shifts = kind == "convex" and (form is not None or not formulation.is_dual)
    if known is not None:
        rows = known
    elif kernel is None:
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


def pose_parts(formulation: Formulation, data: Dataset) -> Iterator[Problem]:
    """Each two-class problem of several classes. They share a kernel's values."""
    form, is_whole = formulation.common_form(data), len(data.several.parts) == 1
    if is_whole or form is None or not form.kernel or explicit_features(form.kernel, data, form.C):
        return (pose(formulation, part) for _, part in data.parts())
    # Sorted by class, a pair's values lie close together in memory.
    in_pairs = data.several.multiclass == "ovo"
    order = np.argsort(data.y, kind="stable") if in_pairs else np.arange(data.n)
    whole = KernelRows(data.take(order) if in_pairs else data, form.kernel, form.offset)
    if not whole.serves_parts:
        return (pose(formulation, part) for _, part in data.parts())
    if data.n <= _MOST_SHARED_ROWS and whole.matrix.fits_budget:
        whole.matrix.dense()
    places = np.argsort(order)
    return (pose(formulation, part, whole.for_part(places[at], part)) for at, part in data.parts())
