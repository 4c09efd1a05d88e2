import math
import os
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import qpsvm
from qpsvm.bench.jobs import climb
from qpsvm.bench.row import Outcome
from qpsvm.bench.scoring import Score
from qpsvm.bench.timed_solver import Ladder
from qpsvm.bench.trial import Trial
from tests.support import blobs

# θ = 1 and θ₀ = 0, with the objective ½, for the hard margin and for any C ≥ ½.
PAIR = (np.array([[-1.0], [1.0]]), np.array([-1, 1]))


def by_solver(result):
    return {row.solver: row for row in result.rows}


@pytest.fixture(scope="module")
def field():
    """Every kind of solver on weighted data, dense and sparse, with and without an offset."""
    X, y = blobs(50, 4)
    weights = np.resize([1.0, 0.0, 2.5], 50)
    data = {
        "dense": qpsvm.as_dataset(X, y, sample_weight=weights),
        "sparse": (sparse.csr_array(X * (np.abs(X) > 0.5)), y),
    }
    formulations = {
        "dual": qpsvm.SoftMarginDual(2.0, half=False),
        "origin": qpsvm.RegularizedHinge(0.05, offset=False),
        "hard": qpsvm.HardMargin(),
    }
    solvers = ["native", "clarabel", "osqp", "libsvm", "liblinear", "rehline"]
    return qpsvm.benchmark(data, formulations, solvers, accuracy=1e-6, repeats=2).table


def test_a_solver_is_scored_only_on_what_it_can_pose(field):
    posed = field[field.outcome != "unsupported"].groupby("solver").formulation.agg(set)
    assert posed["libsvm"] == {"dual"}
    assert posed["liblinear"] == posed["rehline"] == {"origin"}
    assert posed["native"] == posed["clarabel"] == {"dual", "origin", "hard"}
    unposed = field[field.outcome == "unsupported"]
    assert unposed.seconds.isna().all()
    assert unposed.message.str.len().min() > 10


def test_independent_solvers_all_reach_the_same_optimum(field):
    posed = field[field.outcome != "unsupported"]
    assert set(posed.outcome) == {"solved"}
    assert (posed.error <= 1e-6).all()
    assert set(posed[posed.formulation == "hard"].status) == {"not_separable"}


def test_rows_say_how_they_were_timed(field):
    solved = field[field.outcome == "solved"]
    assert ((solved.min_seconds <= solved.seconds) & (solved.seconds <= solved.max_seconds)).all()
    assert set(solved.runs) == {2}
    assert set(solved.threads) == {1}
    compiled = solved[solved.compile_seconds.notna()]
    assert set(compiled.solver) == {"clarabel", "osqp"}
    np.testing.assert_allclose(compiled.compile_seconds + compiled.solve_seconds, compiled.seconds)


def test_the_error_is_recomputed_and_a_wrong_answer_is_charged_the_limit():
    solvers = {
        "right": lambda X, y: ([1.0], 0.0),
        "with alpha": lambda X, y: ([1.0], 0.0, [0.5, 0.5]),
        "long": lambda X, y: ([2.0], 0.0),
        "shifted": lambda X, y: ([1.0], 0.25),
        "nan": lambda X, y: ([math.nan], 0.0),
        "denier": lambda X, y: {"status": "not_separable"},
        "modest": lambda X, y: {"theta": [2.0], "theta0": 0, "status": "limit"},
        "bad alpha": lambda X, y: ([1.0], 0.0, [0.1, 0.1]),
    }
    result = qpsvm.benchmark(PAIR, solvers=solvers, time_limit=7)
    rows = by_solver(result)
    errors = [0, 0, 3, 0.5, math.inf, math.inf, 3, 0]
    assert [row.error for row in result.rows] == pytest.approx(errors, abs=1e-9)
    assert [row.status_true for row in result.rows] == [
        True,
        True,
        False,
        False,
        False,
        False,
        None,
        True,
    ]
    assert [row.solver for row in result.rows if row.verified] == ["with alpha"]
    assert math.isnan(rows["right"].dual_residual)
    assert rows["with alpha"].dual_residual < 1e-15 < 0.1 < rows["bad alpha"].dual_residual
    assert rows["long"].seconds == 7 > rows["long"].measured_seconds
    honesty = result.honesty.set_index("solver")
    assert honesty.loc["long", ["claims", "true"]].tolist() == [1, 0]
    assert honesty.loc["right", ["claims", "true", "within_1e-9"]].tolist() == [1, 1, 1]


def test_an_infeasible_answer_gains_nothing_by_its_low_objective():
    def tilted(X, y, offset):
        return [0.5], 0.25

    formulations = [qpsvm.HardMargin(), qpsvm.SoftMargin(offset=False)]
    hard, origin = qpsvm.benchmark(PAIR, formulations, tilted).rows
    assert hard.error == pytest.approx(3)  # its least margin is ¼, so it stands for θ = 2
    assert origin.error == math.inf


def test_each_accuracy_gets_the_loosest_tolerance_that_reaches_it():
    def sloppy(X, y, tol=0.05):
        return [1 + 0.04 * tol], 0.0  # an error of about 0.08·tol

    table = qpsvm.benchmark(PAIR, solvers=sloppy, accuracy=[None, 1e-3, 1e-6, 1e-9]).table
    np.testing.assert_equal(table.tolerance.to_numpy(), [math.nan, 1e-2, 1e-5, 1e-8])
    assert table.outcome.tolist() == ["missed", "solved", "solved", "solved"]


@pytest.mark.parametrize(
    ("start", "outcomes", "tried", "kept"),
    [
        (2, "mssss", [2, 1, 0], 1),
        (0, "mmsss", [0, 1, 2], 2),
        (0, "mlsss", [0, 1], 1),
        (3, "mmmmm", [3, 4], 4),
    ],
)
def test_the_climb(start, outcomes, tried, kept):
    rungs, seen = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5), []
    named = {"m": Outcome.MISSED, "s": Outcome.SOLVED, "l": Outcome.LIMIT}

    def attempt(rung):
        seen.append(rungs.index(rung))
        return Trial(rung, Score(rung))

    found = climb(
        Ladder(rungs, start), attempt, lambda t: named[outcomes[rungs.index(t.tolerance)]]
    )
    assert (seen, found.tolerance) == (tried, rungs[kept])


def test_a_solver_is_judged_by_its_worst_repeat_and_cannot_spoil_the_data():
    calls = []

    def fickle(X, y):
        calls.append(1)
        return [2.0 if len(calls) == 3 else 1.0], 0.0

    def vandal(X, y):
        theta = X[1].copy()
        X *= 5
        return theta, 0.0

    rows = by_solver(qpsvm.benchmark(PAIR, solvers=[fickle, vandal]))
    assert (rows["fickle"].outcome, rows["vandal"].outcome) == ("missed", "solved")


def test_a_function_is_given_what_it_names_and_may_answer_in_many_shapes():
    def by_formulation(formulation, X, y):
        return qpsvm.solve(formulation, X, y)

    def by_costs(rows, labels, /, costs, *, offset, scale=1.0):
        found = qpsvm.solve(
            qpsvm.SoftMargin(scale, offset=offset), rows, labels, sample_weight=costs
        )
        return SimpleNamespace(coef_=found.theta[None], intercept_=[found.theta0])

    def by_C(X, y, C):
        found = qpsvm.solve(qpsvm.SoftMargin(C), X, y)
        return found.theta, found.theta0, found.alpha

    solvers = [by_formulation, partial(by_costs, scale=1.0), by_C, lambda X, y: None]
    formulations = [qpsvm.RegularizedHinge(0.3), qpsvm.SoftMargin(0.2, offset=False)]
    table = qpsvm.benchmark(blobs(), formulations, solvers, repeats=1).table
    assert table.groupby("solver").outcome.agg(list).to_dict() == {
        "by_formulation": ["solved", "solved"],
        "by_costs": ["solved", "solved"],
        "by_C": ["solved", "unsupported"],
        "lambda": ["failed", "unsupported"],
    }


def test_threads_are_fixed_and_memory_is_measured():
    def greedy(X, y):
        assert os.environ["OPENBLAS_NUM_THREADS"] == "2"
        return [np.ones(10_000_000).mean()], 0.0

    solvers = [greedy, lambda X, y: ([1.0], 0.0)]
    big, small = qpsvm.benchmark(PAIR, solvers=solvers, threads=2, repeats=1).rows
    assert (big.outcome, big.threads) == ("solved", 2)
    if os.path.exists("/proc/self/clear_refs"):  # noqa: PTH110
        assert small.peak_memory_mb < 10 < 75 < big.peak_memory_mb < 100


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"solvers": "nosuch"}, "unknown solver 'nosuch'.*liblinear"),
        ({"solvers": []}, "no solver"),
        ({"solvers": [3]}, "a name or a function"),
        ({"solvers": lambda X, y, mystery: 0}, "needs 'mystery'"),
        ({"solvers": lambda X: 0}, "must take the data"),
        ({"solvers": "nofile.py:solve"}, "nofile.py"),
        ({"formulations": qpsvm.SoftMargin}, "with the brackets"),
        ({"data": PAIR[0]}, r"a pair \(X, y\)"),
        ({"data": {"odd": (PAIR[0], [1, 1])}}, "odd: there is only one class"),
        ({"accuracy": 2}, "below 1"),
        ({"time_limit": 0}, "time_limit"),
        ({"repeats": 0}, "repeats"),
        ({"jobs": -1}, "jobs"),
        ({"redo": "osqp"}, "not among the solvers"),
    ],
)
def test_bad_input_is_refused(settings, complaint):
    with pytest.raises(qpsvm.InputError, match=complaint):
        qpsvm.benchmark(**{"data": PAIR, "solvers": "native"} | settings)


def test_the_climb_ends_where_the_solver_runs_out_of_precision():
    seen = []

    def attempt(rung):
        seen.append(rung)
        return Trial(rung, Score(max(rung, 1e-5)))

    assert climb(Ladder.near(1.0), attempt, lambda _: Outcome.MISSED).tolerance == 1e-5
    assert seen[-1] == 1e-8


def test_kernels_and_own_formulations_take_part():
    class Ridge(qpsvm.Custom):
        C: float = 0.5

        def build(self, m):
            import cvxpy as cp

            slack = cp.Variable(m.n)
            cost = cp.sum_squares(m.theta) / 2 + self.C * cp.sum_squares(slack)
            return cost, {"margin": m.margins >= 1 - slack}

    def unconstrained(formulation, X, y):
        found = qpsvm.solve(qpsvm.SoftMargin(), X, y)
        return found.theta, found.theta0

    def delegating(formulation, X, y):
        return qpsvm.solve(formulation, X, y)

    X, y = blobs(30)
    kernels = {
        "rbf": qpsvm.RBF(),
        "poly": qpsvm.Polynomial(2, 0.5),
        "function": lambda A, B: (A @ B.T + 1) ** 2,
        "gram": (X @ X.T + 1) ** 2,
    }
    formulations = {name: qpsvm.SoftMarginDual(kernel=each) for name, each in kernels.items()}
    formulations["ridge"] = Ridge()
    formulations["capped"] = qpsvm.SoftMargin().subject_to(cap=lambda m: m.theta <= 0.1)
    solvers = ["native", "auto", "clarabel", "libsvm", delegating, unconstrained]
    table = qpsvm.benchmark((X, y), formulations, solvers, accuracy=1e-4, repeats=1).table
    outcomes = table.pivot(index="formulation", columns="solver", values="outcome")
    assert set(outcomes[["auto", "clarabel", "delegating"]].stack()) == {"solved"}
    assert set(outcomes.loc[list(kernels), ["native", "libsvm"]].stack()) == {"solved"}
    own = outcomes.loc[["ridge", "capped"]]
    assert set(own[["native", "libsvm"]].stack()) == {"unsupported"}
    assert set(own.unconstrained) == {"missed"}
    assert table.query("solver == 'clarabel' and formulation == 'ridge'").verified.all()
