"""The answer changes with the data as the mathematics says."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qpsvm
from formulations.base import Answer
from qpsvm.certify.gap import check_answer
from tests.support import assert_close, blobs, posed

seeds = st.integers(0, 2**16)
problems = st.builds(blobs, st.integers(6, 60), st.integers(1, 12), st.floats(0.8, 2), seeds)
prices = st.sampled_from([0.01, 0.3, 1.0, 50.0])


def solved(C, X, y, **options):
    solution = qpsvm.solve(qpsvm.SoftMargin(C), X, y, **options)
    assert solution.status == "optimal"
    return solution


@given(problems, prices, st.booleans(), st.booleans())
def test_primal_and_dual_declarations_agree(data, C, offset, half):
    values = []
    for kind in (qpsvm.SoftMargin, qpsvm.SoftMarginDual):
        values.append(
            qpsvm.declare(kind(C, offset=offset, half=half), *data).problem.solve("CLARABEL")
        )
    native = qpsvm.solve(qpsvm.SoftMargin(C, offset=offset, half=half), *data)
    assert values == pytest.approx([native.objective] * 2, rel=1e-6, abs=1e-7)


@given(problems, prices, seeds)
def test_permuting_rows_permutes_the_margins(data, C, seed):
    X, y = data
    order = np.random.default_rng(seed).permutation(len(y))
    assert_close(solved(C, X[order], y[order]).margins, solved(C, X, y).margins[order])


@given(problems, prices, st.sampled_from([1.0, -1e3, 1e6]))
def test_shifting_moves_only_the_offset(data, C, shift):
    X, y = data
    plain, shifted = solved(C, X, y), solved(C, X + shift, y)
    assert_close(shifted.theta, plain.theta)
    assert shifted.theta0 + shift * shifted.theta.sum() == pytest.approx(plain.theta0, abs=1e-6)


@given(problems, prices)
def test_swapping_labels_flips_the_signs(data, C):
    X, y = data
    plain, swapped = solved(C, X, y), solved(C, X, -y)
    assert_close(swapped.theta, -plain.theta)
    assert swapped.theta0_interval[::-1] == pytest.approx(
        -np.array(plain.theta0_interval), abs=1e-8
    )


@given(problems, prices, seeds, st.sampled_from(["native", "clarabel"]))
def test_a_weight_is_a_repetition(data, C, seed, solver):
    X, y = data
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    weights[:2] = 1
    for formulation in (
        qpsvm.SoftMargin(C),
        qpsvm.SoftMarginDual(C),
        qpsvm.RegularizedHinge(1 / C),
    ):
        weighted = qpsvm.solve(formulation, X, y, sample_weight=weights, solver=solver)
        repeated = qpsvm.solve(formulation, X.repeat(weights, axis=0), y.repeat(weights))
        assert_close(weighted.theta, repeated.theta)
        assert weighted.objective == pytest.approx(repeated.objective)
        assert weighted.theta0_interval == pytest.approx(repeated.theta0_interval, abs=1e-7)
        assert not weighted.alpha[weights == 0].any()


@given(problems, prices, seeds)
def test_a_perturbed_answer_fails_and_the_bound_holds(data, C, seed):
    best, problem = solved(C, *data), posed(qpsvm.SoftMargin(C), *data)
    nudge = np.random.default_rng(seed).normal(size=len(best.theta))
    nudge *= 2e-3 * best.theta_norm / np.linalg.norm(nudge)
    theta0 = best.theta0 + problem.shift_of_scores(best.theta)
    report = check_answer(problem, Answer(best.theta + nudge, theta0, best.alpha), 1e-8)
    assert not report.ok
    assert report.theta_bound >= np.linalg.norm(nudge) * (1 - 1e-9)
