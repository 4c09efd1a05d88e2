"""Each method by itself, so that a fault in one cannot hide behind the next."""

import numpy as np
import pytest
from scipy import sparse

import qpsvm
from formulations.base import Answer
from qpsvm.core.attempt import Goal
from qpsvm.solvers.fewer_rows import solve_on_band
from qpsvm.solvers.native.active_set import active_set
from qpsvm.solvers.native.coordinate import CoordinateDescent
from qpsvm.solvers.native.direct import solve_directly
from qpsvm.solvers.native.interior_point import interior_point
from qpsvm.solvers.native.multipliers import method_of_multipliers
from qpsvm.solvers.native.newton_step import Quadratic
from qpsvm.solvers.native.smoothing import smooth
from qpsvm.solvers.native.wide import solve_in_row_space
from qpsvm.solvers.polish.sides import polish
from tests.support import assert_close, blobs, posed, reference_theta


@pytest.fixture(params=[(True, np.asarray), (False, np.asarray), (True, sparse.csr_array)])
def known(request):
    offset, stored = request.param
    X, y = blobs(300, 6)
    formulation = qpsvm.SoftMargin(0.5, offset=offset)
    return posed(formulation, stored(X + 0.5), y), reference_theta(formulation, X + 0.5, y)


def test_interior_point(known):
    problem, theta = known
    assert_close(interior_point(problem, Goal()).answer.theta, theta)


def test_active_set(known):
    problem, theta = known
    for alpha in (np.zeros(300), np.random.default_rng(0).uniform(0, 0.5, 300)):
        assert_close(active_set(problem, Goal(), alpha, 1e9).answer.theta, theta)
    assert active_set(problem, Goal(), np.zeros(300), 100).answer is None


def test_coordinate_descent(known):
    problem, theta = known
    descent = CoordinateDescent(problem)
    assert not descent.run(1e-10, 100, Goal())
    assert descent.run(1e-10, 1e9, Goal())
    assert_close(descent.answer.theta, theta)


def test_smoothing_nears_the_optimum_as_it_narrows(known):
    problem, theta = known
    answer, margins = problem.origin(), np.zeros(300)
    for width in 4.0 ** np.arange(1, -6, -1):
        smoothed = smooth(problem, Goal(), answer.theta, answer.theta0, margins, width)
        answer, margins = smoothed.answer, smoothed.margins
    assert_close(answer.theta, theta, 2e-3)
    assert_close(margins, problem.margins(answer.theta, answer.theta0))


def test_a_wrong_band_grows_until_no_row_objects(known):
    problem, theta = known
    margins, band = problem.margins(theta[::-1], 0.3), np.arange(300) < 10
    found = solve_on_band(problem, Goal(), problem.origin(), band, margins < 1, 300, solve_directly)
    assert_close(found.answer.theta, theta)


def test_the_polish_corrects_a_guess_but_is_no_solver(known):
    problem, theta = known
    best = interior_point(problem, Goal()).answer
    near = Answer(best.theta * 1.01, best.theta0, best.alpha * 0.99 + 1e-3)
    assert_close(polish(problem, near, Goal()).answer.theta, theta)
    assert polish(problem, problem.origin(), Goal(), rounds=3).answer is None


@pytest.mark.usefixtures("compiled")
def test_row_space():
    X, y = blobs(20, 100)
    found = solve_in_row_space(posed(qpsvm.HardMargin(), X, y), Goal(), None, solve_directly)
    assert found.settled
    assert_close(found.answer.theta, reference_theta(qpsvm.HardMargin(), X, y))


def test_the_method_of_multipliers(known):
    problem, theta = known
    found = method_of_multipliers(problem, Goal(1e-10), None)
    assert found.ok
    assert_close(found.answer.theta, theta, 1e-5)


@pytest.mark.parametrize("offset", [True, False])
@pytest.mark.parametrize("kind", [qpsvm.SquaredHinge, qpsvm.HuberSVM])
def test_descent_and_pivots_take_a_smooth_loss(kind, offset):
    X, y = blobs(80, 6)
    formulation = kind(0.5, offset=offset)
    problem, theta = posed(formulation, X, y), reference_theta(formulation, X, y)
    assert_close(active_set(problem, Goal(), np.zeros(80), 1e9).answer.theta, theta)
    descent = CoordinateDescent(problem)
    assert descent.run(1e-14, 1e9, Goal())
    assert_close(descent.answer.theta, theta)


@pytest.mark.parametrize("shape", [(200, 6), (30, 120), (5000, 4)])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("formulation", [qpsvm.L1SVM(0.3), qpsvm.ElasticNetSVM(0.3, offset=False)])
def test_an_l1_term_natively(formulation, stored, shape):
    X, y = blobs(*shape)
    found = qpsvm.solve(formulation, stored(X), y, solver="native")
    assert found.status == "optimal"
    whole = qpsvm.declare(formulation, X, y).problem.solve("CLARABEL")
    assert found.objective == pytest.approx(whole, rel=1e-7)
    assert shape[0] > shape[1] or np.count_nonzero(found.theta) < shape[1] / 2


def test_updated_moments_are_the_moments():
    problem = posed(qpsvm.SoftMargin(), *blobs(3000, 30))
    costs, first, second = np.linspace(1, 2, 3000), np.arange(2000), np.arange(100, 2200)
    earlier = Quadratic(problem, first, costs[first], costs[first].sum())
    earlier.solve(None, np.ones(30), 1.0)
    updated = earlier.then(second, costs[second], costs[second].sum())._updated_moments()
    assert_close(updated, problem.rows.moments(costs[second], second), 1e-12)
