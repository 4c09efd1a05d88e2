from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import sparse

import qpsvm
from qpsvm.display.plane import MOST_ROWS, plane_of
from tests.support import SOLVABLE, blobs, case_data, case_formulations, separable

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def drawn(result, **options):
    ax = Figure().add_subplot()
    assert result.plot(ax=ax, **options) is ax
    return ax


def marks(ax, label):
    """The coordinates of the one artist with this label."""
    (artist,) = (each for each in ax.get_children() if each.get_label() == label)
    for reader in ("get_xydata", "get_segments", "get_offsets"):
        if hasattr(artist, reader):
            return np.asarray(getattr(artist, reader)())
    raise AssertionError(label)


def entries(ax):
    return [each.get_text() for each in ax.get_legend().get_texts()]


@pytest.mark.parametrize("shift", [0, 1e6])
def test_the_lines_rings_and_slack_are_where_the_solution_puts_them(shift):
    X, y = blobs(d=2)
    X += shift
    solution = qpsvm.solve(qpsvm.SoftMargin(), X, y)
    ax = drawn(solution)
    assert ax.get_aspect() == 1
    for label, level in (("boundary", 0), ("margin", 1), ("_margin", -1)):
        assert solution.decision_function(marks(ax, label)) == pytest.approx(level, abs=1e-6)
    assert np.array_equal(marks(ax, "support vector"), X[solution.support])
    starts, ends = marks(ax, "slack").transpose(1, 0, 2)
    short = solution.slack > 1e-6
    assert solution.decision_function(ends) == pytest.approx(y[short], abs=1e-6)
    lengths = np.linalg.norm(ends - starts, axis=1)
    assert lengths == pytest.approx(solution.slack[short] * solution.margin)


@settings(max_examples=10)
@given(seed=st.integers(0, 99), d=st.integers(3, 8), thin=st.booleans())
def test_a_projection_keeps_distances_to_the_boundary_and_stretches_none(seed, d, thin):
    X, y = blobs(30, d, seed=seed)
    solution = qpsvm.solve(qpsvm.SoftMargin(), sparse.csr_array(X) if thin else X, y)
    points = plane_of(solution).points
    assert points[:, 0] == pytest.approx(solution.distances * y)
    directions = np.linalg.lstsq(X - X[0], points - points[0])[0]
    assert directions.T @ directions == pytest.approx(np.eye(2), abs=1e-9)


def test_one_feature_has_an_upright_boundary():
    solution = qpsvm.solve(qpsvm.HardMargin(), [[0.0], [1.0], [5.0]], [0, 0, 1])
    assert marks(drawn(solution), "boundary")[:, 0] == pytest.approx(3)


def test_no_boundary_is_drawn_for_a_theta_of_zero():
    ax = drawn(qpsvm.solve(qpsvm.SoftMargin(), *case_data("theta_zero_xor")))
    assert "no boundary" in ax.get_title()
    assert "boundary" not in entries(ax)


@pytest.mark.parametrize("d", [1, 2, 4])
def test_the_witness_is_one_point_for_both_classes(d):
    solution = qpsvm.solve(qpsvm.HardMargin(), *blobs(d=d, apart=0.3))
    ax = drawn(solution)
    positive, negative = marks(ax, "in both hulls")
    assert positive == pytest.approx(negative)
    assert len(marks(ax, "witness row")) == np.count_nonzero(solution.witness)


@pytest.mark.parametrize("name", SOLVABLE)
def test_every_hard_case_is_drawn_with_its_rows_in_view(name):
    solution = qpsvm.solve(case_formulations(name)[0], *case_data(name))
    ax = drawn(solution)
    assert all(map(ax.viewLim.contains, *plane_of(solution).points.T))
    assert ("not separable" in ax.get_title()) == (solution.status == "not_separable")


def test_unequal_axes_are_owned_up_to():
    X, y = blobs(d=2)
    ax = drawn(qpsvm.solve(qpsvm.SoftMargin(), X * [1, 1e4], y))
    assert ax.get_aspect() == "auto"
    assert "not to scale" in ax.get_title()


def test_a_sample_of_many_rows_keeps_a_rare_class():
    X, y = blobs(10 * MOST_ROWS, 2)
    y[10:] = -1
    ax = drawn(qpsvm.solve(qpsvm.SoftMargin(), X, y, class_weight="balanced"))
    assert len(marks(ax, "1.0 (+1)")) == 5
    assert len(marks(ax, "-1.0 (−1)")) < 1.2 * MOST_ROWS
    assert "of 20,000 rows" in ax.get_title()


def test_names_are_never_read_as_mathematics():
    X, y = blobs(d=2)
    frame = pd.DataFrame(X, columns=[r"$\nonsense$", "a\x1b[31m"])
    ax = drawn(qpsvm.solve(qpsvm.SoftMargin(), frame, np.where(y > 0, "_hidden", "$x^$ <b>")))
    picture = BytesIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture, format="svg")
    for words in (r">$\nonsense$<", r">a\x1b[31m<", ">$x^$ &lt;b&gt; (−1)<", "_hidden (+1)<"):
        assert words in picture.getvalue().decode()


@pytest.mark.parametrize("standardize", [False, True])
def test_a_kernels_contours_follow_its_scores(standardize):
    X, _ = blobs(80, 2, apart=0)
    y, X = (X**2).sum(axis=1) > 1.2, 3 * X + 10
    formulation = qpsvm.SoftMarginDual(5, kernel=qpsvm.RBF())
    solution = qpsvm.solve(formulation, X, y, standardize=standardize)
    lines = [each for each in drawn(solution).collections if not getattr(each, "filled", True)]
    assert [each.levels[0] for each in lines] == [0, 1, -1]
    for each in lines:
        points = each.get_paths()[0].vertices
        points = points * X.std(axis=0) + X.mean(axis=0) if standardize else points
        assert solution.decision_function(points) == pytest.approx(each.levels[0], abs=0.02)


def test_a_gram_matrix_is_drawn_by_score():
    X, y = blobs()
    solution = qpsvm.solve(qpsvm.SoftMarginDual(kernel=X @ X.T), None, y)
    assert marks(drawn(solution), "1.0 (+1)")[:, 0] == pytest.approx(solution.margins[y > 0])


def test_an_unverified_answer_says_so():
    solution = qpsvm.solve(qpsvm.SoftMargin(), *blobs(), solver="native", time_limit=1e-9)
    assert "NOT VERIFIED" in drawn(solution).get_title()
    assert "NOT VERIFIED" in drawn(solution, kind="alpha").get_title()


@pytest.mark.parametrize("weights", [np.ones(60), 1.0 + np.arange(60)])
def test_alpha_lies_on_the_staircase(weights):
    solution = qpsvm.solve(qpsvm.SoftMargin(0.5), *blobs(), sample_weight=weights)
    ax = drawn(solution, kind="alpha")
    margins, alpha = marks(ax, "1.0 (+1)").T
    assert alpha[margins < 0.999] == pytest.approx(marks(ax, "where the optimum lies")[0, 1])
    assert not alpha[margins > 1.001].any()


def test_bad_requests_are_named():
    solution = qpsvm.solve(qpsvm.HardMargin(), *blobs())
    with pytest.raises(qpsvm.InputError, match="no α to draw"):
        drawn(solution, kind="alpha")
    with pytest.raises(qpsvm.InputError, match="'boundary' or 'alpha'"):
        solution.plot(kind="pie")
    with pytest.raises(qpsvm.InputError, match="one Matplotlib Axes"):
        solution.plot(Figure())


def test_without_axes_the_figure_is_pyplots():
    pyplot.switch_backend("agg")
    ax = qpsvm.solve(qpsvm.SoftMargin(), *blobs()).plot()
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)


def test_a_comparison_has_a_panel_for_each_formulation():
    pair = [qpsvm.HardMargin(), qpsvm.SoftMargin(0.1)]
    comparison = qpsvm.compare(pair, *separable(d=2), solvers=["native", "auto"])
    for given_axes in (Figure().subplots(1, 2), Figure().add_subplot()):
        panels = [each for each in comparison.plot(given_axes).axes if each.axison]
        assert [each.get_title().split(", by ")[0] for each in panels] == [
            "Hard margin",
            "Soft margin, C = 0.1",
        ]
    with pytest.raises(qpsvm.InputError, match="2 formulations"):
        comparison.plot(Figure().add_axes((0, 0, 1, 1)))


def test_the_path_is_drawn_in_order_of_C():
    path = qpsvm.path(*separable(), [10, np.inf, 0.1])
    ax = drawn(path)
    expected = [[0.1, len(path[2].support) / 60], [10, len(path[0].support) / 60]]
    assert marks(ax, "support vectors").tolist() == expected
    assert "∞ is not drawn" in ax.get_title()
    thetas = marks(drawn(path, kind="theta"), "θ[1]")[:, 1]
    assert thetas.tolist() == [path[2].theta[1], path[0].theta[1]]
    assert "not verified" in entries(drawn(qpsvm.path(*blobs(), [1, 2], time_limit=1e-9)))


@pytest.mark.parametrize("grid", [{"Cs": [0.01, 1, np.inf]}, {"lams": [1, 0.01], "folds": 3}])
def test_the_validation_curve_rings_the_choice(grid):
    formulation = qpsvm.RegularizedHinge(1) if "lams" in grid else qpsvm.SoftMargin()
    tuning = qpsvm.tune(formulation, *blobs(), **grid)
    ax = drawn(tuning)
    assert marks(ax, "chosen").tolist() == [[tuning.ties[0], tuning.validation_error]]
    assert marks(ax, "validation")[:, 1].tolist() == tuning.table.validation_error[:2].tolist()
    assert ("± std of folds" in entries(ax)) == ("folds" in grid)


def test_a_feature_map_is_drawn_on_the_users_own_columns():
    X, y = case_data("theta_zero_xor")
    ax = drawn(qpsvm.solve(qpsvm.HardMargin(), X, y, features=qpsvm.PolynomialFeatures(2)))
    assert np.array_equal(marks(ax, "1.0 (+1)"), X[y > 0])
    assert "boundary" in entries(ax)
    undefined_below_zero = qpsvm.solve(qpsvm.SoftMargin(), X + 1.01, X[:, 0], features=np.log)
    assert "no curves" in drawn(undefined_below_zero).get_title()


def test_the_perceptrons_margin_ends_at_its_nearest_row():
    solution = qpsvm.solve(qpsvm.Perceptron(), *separable(d=2))
    ax = drawn(solution)
    assert solution.decision_function(marks(ax, "margin")) == pytest.approx(solution.margins.min())
    assert not {"slack", "support vector"} & set(entries(ax))
