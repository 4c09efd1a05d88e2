from dataclasses import replace

import numpy as np
import pytest

import qpsvm
from qpsvm.studies.groups import group_solutions
from tests.support import blobs, case_data


def test_by_default_all_five_on_two_solvers():
    comparison = qpsvm.compare(*blobs(), C=2)
    table = comparison.table
    assert table.solver.tolist() == ["osqp", "clarabel"] * 5
    assert table.status.tolist() == ["not_separable"] * 4 + ["optimal"] * 6
    assert table.group.tolist() == list("AAAABBBBBB")
    assert comparison.agree
    soft = table[table.group == "B"]
    assert soft.common_objective.tolist() == pytest.approx([soft.objective.iloc[0]] * 6)
    assert soft.objective.iloc[-1] == pytest.approx(soft.objective.iloc[0] / 120)
    assert soft.distance.max() < 1e-9
    assert "the data is not separable" in comparison.notes[-1]


@pytest.mark.parametrize(
    ("first", "other", "reason"),
    [
        (qpsvm.HardMargin(), qpsvm.HardMarginDual(offset=False), "B has no offset"),
        (qpsvm.SoftMargin(1), qpsvm.SoftMargin(3), "another C, 3 against 1"),
        (qpsvm.SoftMargin(1), qpsvm.SoftMargin(1, half=False), "twice the C"),
        (qpsvm.HardMargin(), qpsvm.SoftMargin(10), "C ≥ 1.648. Here the answers coincide"),
    ],
)
def test_different_problems_are_explained_and_are_no_disagreement(first, other, reason):
    comparison = qpsvm.compare([first, other], *case_data("base_hard"), solvers=["clarabel"])
    assert comparison.agree
    assert reason in comparison.notes[-1]


def test_conventions_and_weights_are_seen_through():
    X, y = blobs()
    same = [
        qpsvm.SoftMargin(1),
        qpsvm.SoftMarginDual(2, half=False),
        qpsvm.RegularizedHinge(1 / 90),
    ]
    comparison = qpsvm.compare(same, X, y, sample_weight=np.tile([1, 2], 30))
    assert len(comparison.groups) == 1
    assert comparison.agree


@pytest.mark.parametrize("name", ["many_sv", "all_at_bound", "theta_zero_xor", "shift_1e9_soft"])
def test_what_is_not_unique_is_no_disagreement(name):
    assert qpsvm.compare(*case_data(name), C=1 / 64, solvers=["native", "clarabel"]).agree


def test_an_unfinished_row_neither_agrees_nor_disagrees():
    comparison = qpsvm.compare([qpsvm.SoftMargin()], *blobs(500), time_limit=1e-9)
    assert not comparison.agree
    assert not comparison.disagree
    assert "soft on osqp is unfinished" in str(comparison)
    assert "DOES NOT AGREE" not in str(comparison)


def test_verified_answers_that_differ_disagree():
    best = qpsvm.solve(qpsvm.SoftMargin(), *blobs())
    for other in (
        replace(best, theta=best.theta * 1.01),
        replace(best, theta0_interval=(best.theta0 - 0.1, best.theta0 + 0.1)),
    ):
        assert not group_solutions([best, other], 1e-8)[0].agree


def test_the_table_is_one_block_of_100_columns_and_rows_appear_as_they_finish():
    shown = []
    comparison = qpsvm.compare(*blobs(700, 30), C=[0.001, 1000], echo=shown.append)
    assert len(shown) == len(comparison.solutions) == 16
    assert str(comparison) == "\n".join([*shown, comparison.footer])
    assert max(map(len, str(comparison).splitlines())) <= 100
    assert [group.name for group in comparison.groups] == ["A", "B", "D"]
    assert "C=1000" in shown[-3]
    assert comparison.table.rows_seen.max() <= 700


def test_different_problems_are_set_side_by_side():
    X, y = blobs()
    chosen = [qpsvm.SoftMargin(1), qpsvm.PinballSVM(1, 0.2), qpsvm.PinballSVM(1, 0.9)]
    comparison = qpsvm.compare(chosen, X, y, solvers=["clarabel"])
    first, _, last = (each.theta / each.theta_norm for each in comparison.solutions)
    assert comparison.table.angle.iloc[2] == pytest.approx(np.degrees(np.arccos(first @ last)))
    assert all(part in str(comparison) for part in ("tau=0.2", "tau=0.9", "angle to A"))
    with pytest.raises(qpsvm.InputError, match="set it in each"):
        qpsvm.compare(chosen, X, y, C=2)
