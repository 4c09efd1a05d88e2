"""The compiled loops of the linear methods, and what they would save on a problem."""

from functools import partial

import numpy as np

from formulations.common_form import CommonForm
from qpsvm import jit
from qpsvm.certify.family import FamilyProblem
from qpsvm.core.attempt import Goal
from qpsvm.data.rows import Rows
from qpsvm.solvers.native.active_set import LARGEST_BASIS, active_set
from qpsvm.solvers.native.coordinate import CoordinateDescent, descent_steps
from qpsvm.solvers.native.interior_point import interior_point_work

_WORK_A_SECOND = 1.5e9  # numbers read


def compiled_loops_ready(problem: FamilyProblem, goal: Goal) -> bool:
    rows = problem.rows
    if rows.sparse and min(rows.n, rows.d) > LARGEST_BASIS and not problem.hard:
        saving = 5e-7 * rows.cells * max(1.0, descent_steps(problem)) ** 0.5
    elif rows.sparse or rows.n <= 4 * rows.d:
        saving = interior_point_work(problem, compiled=False) / _WORK_A_SECOND
    else:  # tall dense data is mostly BLAS's work either way
        saving = min(0.05, 2e-3 + 3e-8 * rows.cells)
    return LINEAR_LOOPS[rows.sparse].ready(saving, goal.seconds_left)


def compiled_loops_loaded(problem: FamilyProblem) -> bool:
    return LINEAR_LOOPS[problem.rows.sparse].name in jit.loaded


def _exercise(sparse: bool) -> None:
    from scipy.sparse import csr_array

    from qpsvm.data.compiled import sparse_moments

    X, y = np.eye(2), np.array([-1.0, 1.0])
    problem = FamilyProblem(
        Rows(csr_array(X) if sparse else X), y, np.ones(2), CommonForm(1.0, True)
    )
    CoordinateDescent(problem).run(0.1, 1.0, Goal())
    active_set(problem, Goal(), np.zeros(2), 1.0)
    if sparse:
        sparse_moments(*problem.rows.arrays, np.arange(2), np.ones(2), 2)


LINEAR_LOOPS = {
    False: jit.Loops("dense", partial(_exercise, False)),
    True: jit.Loops("sparse", partial(_exercise, True)),
}
