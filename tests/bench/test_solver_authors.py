"""Quadratic solvers, iterates, sequences, the suites, and output for a paper."""

import itertools
import json
import math
import time

import numpy as np
import osqp
import pytest
from matplotlib import pyplot

import qpsvm
from qpsvm.bench.suites import suite_named
from tests.support import blobs, run

PAIR = (np.array([[-1.0], [1.0]]), np.array([-1, 1]))  # θ = 1, θ₀ = 0


def admm(P, q, A, l, u, tol=1e-9, start=None):  # noqa: E741
    solver = osqp.OSQP()
    solver.setup(P, q, A, l, u, eps_abs=tol, eps_rel=tol, max_iter=10**6, verbose=False)
    if start is not None:
        solver.warm_start(start.x, start.y)
    return solver.solve(raise_error=False)


def x_alone(P, q, A, lower, upper):
    return admm(P, q, A, lower, upper).x


@pytest.mark.parametrize("dual_on", ["gram", "factor"])
def test_a_quadratic_solver_gets_any_member_and_its_multipliers_are_read(dual_on):
    members = [qpsvm.SoftMargin(2, half=False), qpsvm.RegularizedHinge(0.1, offset=False)]
    members += [qpsvm.SquaredHinge(), qpsvm.HuberSVM(), qpsvm.NuSVM(0.6), qpsvm.ElasticNetSVM()]
    members += [each.dual() for each in members] + [qpsvm.SoftMarginDual(kernel="rbf")]
    solvers = {"admm": lambda P, q, A, l, u: admm(P, q, A, l, u, 1e-11), "x": x_alone}  # noqa: E741
    solvers |= {name: name for name in ("qp-clarabel", "qp-piqp")}
    table = qpsvm.benchmark(
        blobs(24), members, solvers, accuracy=1e-6, repeats=1, dual_on=dual_on
    ).table
    others = table.query("outcome != 'solved'")[["formulation", "solver", "outcome"]]
    assert others.to_numpy().tolist() == [["NuSVMDual(nu=0.6)", "x", "unsupported"]]
    assert not table.query("solver == 'admm' and not verified").formulation.tolist()
    assert (table.query("solver in ['admm', 'qp-piqp']").iterations > 0).all()
    assert table.compile_seconds.isna().all()
    standard = table[table.formulation == repr(members[0])].set_index("solver")
    assert standard.dual_residual.drop("x").max() < 1e-4
    assert not standard.verified["x"]


def test_the_dual_is_on_the_gram_matrix_or_on_its_factor():
    X, y = blobs(20, 3)
    gram, factor = (qpsvm.quadratic_program(qpsvm.SoftMarginDual(), X, y, factor=f) for f in (0, 1))
    assert gram.P.toarray() == pytest.approx(X @ X.T * np.outer(y, y))
    assert factor.P.shape == (23, 23)
    assert factor.P.nnz == 3


def test_a_quadratic_solver_may_say_that_there_is_no_separator():
    forms = [qpsvm.HardMargin(), qpsvm.HardMarginDual()]
    table = qpsvm.benchmark(blobs(50, 4), forms, [admm, "qp-clarabel"], repeats=1).table
    assert set(zip(table.status, table.outcome, strict=True)) == {("not_separable", "solved")}


def test_iterates_are_timed_between_yields_until_one_is_accurate():
    def halving(X, y):
        theta = np.array([2.0])
        while True:
            yield theta, 0.0
            theta += (1 - theta) / 2  # in place, as solvers do

    def stuck(X, y):
        while True:
            time.sleep(0.01)
            yield [1.1], 0.0

    def short(X, y):
        yield from (([theta], 0.0) for theta in (3.0, 2.0))

    result = qpsvm.benchmark(PAIR, solvers=[halving, stuck, short], accuracy=1e-3, time_limit=0.3)
    reached, cut, ended = result.rows
    trace = result.traces.query("solver == 'halving'")
    assert trace.error.tolist() == pytest.approx((1 + 0.5 ** np.arange(12)) ** 2 - 1)
    assert trace.iterations.tolist() == list(range(1, 13))
    assert trace.seconds.is_monotonic_increasing
    assert (reached.outcome, reached.iterations, reached.status_true) == ("solved", 12, None)
    assert (cut.outcome, cut.seconds, cut.error) == ("limit", 0.3, pytest.approx(0.21))
    assert cut.trace
    assert (ended.outcome, ended.status_true, ended.iterations) == ("missed", False, 2)


def test_many_iterates_are_judged_ever_more_rarely():
    def slow(X, y):
        return (([1 + 1 / k], 0.0) for k in itertools.count(1))

    (row,) = qpsvm.benchmark(PAIR, solvers=slow, accuracy=1e-4, repeats=1).rows
    assert 20_000 <= row.iterations <= 20_000 * 1.021
    assert len(row.trace) < 400


def test_a_near_miss_keeps_its_time_its_error_and_its_trace(tmp_path):
    def tiring(X, y, tol):
        time.sleep(60 * (tol < 1e-4))
        return [1 + tol], 0.0

    settings = {"solvers": tiring, "accuracy": 1e-6, "time_limit": 0.5, "store": tmp_path / "rows"}
    first, resumed = (qpsvm.benchmark(PAIR, **settings) for _ in range(2))
    (row,) = resumed.rows
    assert (row.outcome, row.seconds, row.error) == ("limit", 0.5, pytest.approx(2e-4, rel=1e-3))
    assert row.measured_seconds < 0.5
    assert resumed.traces.tolerance.tolist() == [1e-2, 1e-3, 1e-4]
    assert resumed.traces.equals(first.traces)


def test_a_sequence_is_solved_warm_by_those_that_can_and_judged_by_its_worst():
    def counting(X, y, C, start):
        done = 0 if start is None else start["done"]
        assert (0.1, 0.2, 5)[done] == C
        return {"theta": [min(2 * C, 1)], "theta0": 0, "done": done + 1, "iterations": 2}

    def last_only(X, y):
        return [1.0], 0.0

    sequence = qpsvm.WarmSequence(qpsvm.SoftMargin(), [0.1, 0.2, 5])
    solvers = [counting, last_only, admm, "native", "qp-osqp", "libsvm"]
    table = qpsvm.benchmark(PAIR, sequence, solvers, accuracy=1e-6).table
    assert table.outcome.tolist() == ["solved", "missed", *["solved"] * 4]
    assert table.warm.tolist() == [True, False, True, True, True, False]
    assert table.iterations[0] == 6
    assert table.error[1] == pytest.approx(0.5 / 0.18 - 1)


def test_the_suites_are_fixed_and_every_quick_problem_has_a_verified_optimum():
    sums = [float(abs(X).sum()) for _, (X, _), _ in suite_named("quick").problems()]
    assert math.fsum(sums[:3]) == pytest.approx(38781.7646851, abs=1e-6)
    names = [name for name, *_ in suite_named("full").problems()]
    assert len(set(names)) == len(names) > len(sums)
    table = qpsvm.benchmark(solvers="native", repeats=1, time_limit=60).table
    assert set(table.accuracy) == {1e-3, 1e-6, 1e-9}
    assert not table.query("outcome != 'solved'").data.tolist()


@pytest.fixture(scope="module")
def result():
    data = {f"/some/long/folder/{'x' * 60}_{n}%.csv": blobs(n) for n in (20, 40)}
    solvers = {"native": "native", "a&b": "clarabel", "none": lambda X, y: ([0, 0, 0], 0)}
    return qpsvm.benchmark(data, solvers=solvers, accuracy=[1e-3, 1e-6], time_limit=9, repeats=1)


def test_the_terminal_table_is_narrow_and_says_nothing_twice(result):
    shown = str(result)
    assert max(map(len, shown.splitlines())) <= 100
    assert shown.count("SoftMargin") == 1
    assert "folder" not in shown
    assert "20%.csv" in shown


def test_the_shifted_mean_is_relative_to_the_best(result):
    summary = result.summary.query("accuracy == '1e-6'").set_index("solver")
    seconds = result.table.query("accuracy == 1e-6 and solver == 'native'").seconds
    means = summary.shifted_geometric_mean
    assert means["native"] == pytest.approx(math.sqrt((seconds + 0.01).prod()) - 0.01)
    assert summary.relative["none"] == pytest.approx(9 / means.min())


def test_latex_has_the_best_in_bold_and_names_as_text(result):
    lines = result.to_latex().splitlines()
    assert r"a\&b" in lines[2]
    problems = [line.removesuffix(r" \\").split(" & ")[1:] for line in lines if r"\%.csv" in line]
    assert len(problems) == 4
    for *times, wrong in problems:
        values = [float(each.removeprefix(r"\textbf{").removesuffix("}")) for each in times]
        assert "textbf" in times[np.argmin(values)]
        assert (wrong, "".join(times).count("textbf")) == ("missed", 1)


@pytest.mark.parametrize("kind", ["profile", "convergence", "scaling", "accuracy"])
def test_legends_match_the_lines(result, kind):
    def look(line):
        return line.get_color(), line.get_linestyle(), line.get_marker()

    figure = result.plot(kind)
    legend = figure.legends[0]
    keys = {t.get_text(): look(h) for t, h in zip(legend.texts, legend.legend_handles, strict=True)}
    assert {line.get_gid(): look(line) for ax in figure.axes for line in ax.lines} == keys
    pyplot.close(figure)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = "bench overlapping:30x3 --solver qp-osqp -f soft-dual --dual-on factor --store rows"
    more = "-C 1 -C 2 --sequence --plot a.pdf --kind convergence --latex a.tex --json"
    (row,) = json.loads(run(*grid.split(), *more.split()).stdout)["table"]
    assert (row["formulation"], row["warm"]) == ("soft-dual, 2 C from 1 to 2", True)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert "toprule" in (tmp_path / "a.tex").read_text()
    for wrong in ("--suite slow", "-C 2", "iris --suite quick", "--kind profile", "--solver qp-no"):
        assert run("bench", *wrong.split(), "--store", "rows").exit_code == 2
