import re

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.svm import SVC

import qpsvm
from tests.support import run

X = np.array([[0, 0], [-1, 1], [2, 2], [4, 3]])
Y = np.array([-1, -1, 1, 1])


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label)).get_xydata()


def legend(ax):
    return [each.get_text() for each in ax.get_legend().get_texts()]


def test_callouts_say_what_was_solved(ax):
    solution = qpsvm.solve(qpsvm.HardMargin(), X, Y)
    solution.plot(ax, arrow=True, equations=True, bracket=True, labels=["$a$", None, "c", "d"])
    texts = {each.get_text() for each in ax.texts}
    assert {f"θ·x + θ₀ = {k}" for k in ("0", "1", "−1")} < texts
    assert "θ·x + θ₀ = 0.5x₁ + 0.5x₂ − 1" in ax.get_title()
    assert {"θ", "1/‖θ‖ = 1.41", r"\$a\$", "d"} < texts
    arrow, bracket = (each for each in ax.texts if not each.get_text())
    assert solution.decision_function([bracket.xyann, bracket.xy]) == pytest.approx([0, 1])
    assert np.subtract(bracket.xy, bracket.xyann) == pytest.approx([1, 1])
    across, up = np.subtract(arrow.xy, arrow.xyann)
    assert across == pytest.approx(up)
    assert up > 0


@pytest.mark.parametrize(
    ("kernel", "options", "cause"),
    [
        ("rbf", {"arrow": True}, "straight boundary"),
        (None, {"labels": ["a"]}, "list of 4"),
        (None, {"labels": True, "kind": "alpha"}, "for the boundary"),
    ],
)
def test_callouts_are_used_or_refused(ax, kernel, options, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        qpsvm.solve(qpsvm.SoftMargin(kernel=kernel), X, Y).plot(ax, **options)


@pytest.mark.parametrize("maximum", [True, False])
def test_separators_lie_where_they_score_zero(ax, maximum):
    given = {
        "pair": ([1, 0], -1.5),
        "wrong": ([0, 1], -0.5),
        "model": SVC(kernel="linear").fit(X, Y),
    }
    given["curve"] = qpsvm.solve(qpsvm.SoftMargin(kernel="rbf"), X, Y)
    qpsvm.plot_separators(given, X, Y, ax=ax, maximum=maximum)
    assert line(ax, "pair")[:, 0] == pytest.approx(1.5)
    assert given["model"].decision_function(line(ax, "model")) == pytest.approx(0, abs=1e-9)
    assert {"pair: margin 0.5", "wrong: 1 mistake"} < set(legend(ax))
    assert ("boundary" in legend(ax)) == maximum


@pytest.mark.parametrize(
    ("separators", "rows", "cause"),
    [
        ([[1, 2, 3]], X, "a pair"),
        ([([1, 2, 3], 0)], X, "3 values"),
        ([([1, 2, 3, 4], 0)] * 2, np.hstack([X, X]), "no plane"),
        ([qpsvm.solve(qpsvm.SoftMargin(), 2 * X, Y)], X, "not solved on these rows"),
    ],
)
def test_bad_separators(ax, separators, rows, cause):
    with pytest.raises(qpsvm.InputError, match=cause):
        qpsvm.plot_separators(separators, rows, Y, ax=ax)


def test_an_answer_in_many_columns_is_drawn_at_its_true_distances(ax):
    rng = np.random.default_rng(0)
    rows, y, theta = rng.normal(size=(40, 5)), np.repeat([1, -1], 20), rng.normal(size=5)
    qpsvm.check(qpsvm.SoftMargin(), rows, y, theta=theta, theta0=0.3).plot(ax)
    (start, end), points = line(ax, "the answer: not optimal"), ax.collections[0].get_offsets()
    normal = (end - start)[::-1] * [1, -1] / np.linalg.norm(end - start)
    true = np.abs(rows[:20] @ theta + 0.3) / np.linalg.norm(theta)
    assert np.abs((np.asarray(points) - start) @ normal) == pytest.approx(true)


def test_slack_is_in_view_and_a_projection_fills_the_width():
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(60, 3)) * [1, 4, 1], np.repeat([1, -1], 30)
    for C in (0.01, 1):
        ax = qpsvm.solve(qpsvm.SoftMargin(C), rows + np.outer(y, [1, 0, 0]), y).plot()
        slack = next(each for each in ax.collections if each.get_label() == "slack").get_segments()
        across = np.vstack([*slack, *(each.get_offsets() for each in ax.collections[:2])])[:, 0]
        left, right = ax.get_xlim()
        assert left < across.min() < across.max() < right
        assert np.ptp(across) > 0.5 * (right - left)
    pyplot.close("all")


def test_the_legend_is_on_a_figure_that_has_no_layout():
    comparison = qpsvm.compare([qpsvm.HardMargin(), qpsvm.SoftMargin()], X, Y)
    for drawn in (comparison, comparison.solutions[0]):
        figure = Figure()
        drawn.plot(figure.add_subplot())
        figure.draw_without_rendering()
        (shown,) = filter(None, (each.get_legend() for each in figure.axes))
        assert figure.bbox.containsy(shown.get_window_extent().y0)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svg_and_pdf_hold_no_bitmap(tmp_path, kernel):
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    np.savez(tmp_path / "rows.npz", X=rows, y=rows[:, 0] > rows[:, 1] ** 2)
    for name, bitmap in (("a.svg", b"<image"), ("a.pdf", b"/Subtype /Image")):
        run("solve", tmp_path / "rows.npz", "--kernel", kernel, "--plot", tmp_path / name)
        assert bitmap not in (tmp_path / name).read_bytes()


def test_the_command_adds_callouts_and_its_report_has_mathematics(tmp_path):
    solve = "solve", "iris", "--positive", "setosa"
    run(*solve, "--plot", tmp_path / "a.svg", "--show", "bracket", "--report", tmp_path / "a.html")
    assert "1/‖θ‖ = " in (tmp_path / "a.svg").read_text("utf-8")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<h1>Soft margin, C = 1, on iris" in page
    assert len(re.findall("<math", page)) == 4
    assert run(*solve, "--show", "arrow").exit_code == 2
    assert run(*solve, "--show", "all", "--plot", tmp_path / "b.svg").exit_code == 2
