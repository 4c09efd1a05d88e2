"""The mathematics shown is the mathematics solved: it is read back from its text, and evaluated."""

import json
import re
from fractions import Fraction
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from latex2mathml.converter import convert
from matplotlib.mathtext import MathTextParser

import qpsvm
from formulations.notation import latex
from tests.support import run

X = np.array([[1, 1], [2, 0], [0, 2.5], [3, 3], [4, 2], [1, 1.5]])
Y = np.array([-1, -1, -1, 1, 1, 1])
WEIGHTS = [1, 2, 0.5, 1, 3, 1]
MEMBERS = [
    qpsvm.HardMargin(),
    qpsvm.HardMarginDual(),
    qpsvm.SoftMargin(2),
    qpsvm.SoftMargin(0.5, half=False),
    qpsvm.SoftMarginDual(2, offset=False),
    qpsvm.RegularizedHinge(0.1),
    qpsvm.SquaredHinge(2),
    qpsvm.HuberSVM(2, 0.5),
    qpsvm.PinballSVM(2, 0.25),
    qpsvm.LeastSquaresSVM(2),
    qpsvm.L1SVM(2),
    qpsvm.ElasticNetSVM(2, 0.25),
    qpsvm.NuSVM(0.7),
]
TOKEN = re.compile(r"max|[a-zαξζθρ][₀-₉]*|\d+\.?\d*(?:e[−+]?\d+)?|\S")
RELATION = re.compile(" ([=≤≥≈]) ")


def value(expression, names=None):
    """In fractions, or as a cvxpy expression if there are unknowns."""
    code, ends_operand = "", False
    for token in TOKEN.findall(re.sub(r"\|([^|]*)\|", r"A(\1)", expression)):
        if token[0].isdecimal() or token == "½":
            piece = f"N('{token.replace('½', '1/2').replace('−', '-')}')"
        elif token[0].isalpha() and token not in ("max", "A"):
            piece = f"V('{token}')"
        else:
            piece = {"−": "-", "·": "*", "²": "**2"}.get(token, token)
        code += "*" * (ends_operand and piece[0] in "NVAm(") + piece
        ends_operand = piece[-1] in ")2"
    if names is None:
        return eval(code, {"N": Fraction, "A": abs})
    known = {"N": lambda text: float(Fraction(text)), "A": cp.abs, "max": cp.maximum}
    return eval(code, known | {"V": lambda name: names.setdefault(name, cp.Variable())})


def holds(formula):
    parts = RELATION.split(formula)
    values = [value(each) for each in parts[::2]]
    near = 1e-4 * (1 + max(map(abs, values))) if re.search(r"≈|\.\d{4}", formula) else 0
    return all(
        {"≤": a <= b + near, "≥": a >= b - near}.get(sign, abs(a - b) <= near)
        for sign, (a, b) in zip(parts[1::2], pairwise(values), strict=True)
    )


def optimum(lines):
    names, rules = {}, []
    for line in lines[1:]:
        parts = RELATION.split(line.formula)
        sides = pairwise(value(each, names) + cp.Constant(0) for each in parts[::2])
        rules += [
            a <= b if sign == "≤" else a >= b if sign == "≥" else a == b
            for sign, (a, b) in zip(parts[1::2], sides, strict=True)
        ]
    aim = {"minimize": cp.Minimize, "maximize": cp.Maximize}[lines[0].words]
    return cp.Problem(aim(value(lines[0].formula, names)), rules).solve(solver="CLARABEL")


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("member", MEMBERS, ids=repr)
def test_the_problems_shown_have_the_optimum_that_is_solved_for(member, weights):
    rows = X + 3 * (Y[:, None] > 0) * ("hard" in member.name)
    sections = dict(qpsvm.explain(member, rows, Y, sample_weight=weights).sections)
    solved = qpsvm.solve(member, rows, Y, sample_weight=weights).objective
    assert optimum(sections["The primal, on these rows"]) == pytest.approx(solved, rel=1e-6)
    assert optimum(sections["The dual, on these rows"]) == pytest.approx(solved, rel=1e-6)
    conditions = sections["The conditions at the solution"]
    assert len(conditions) > 3 * len(Y)
    assert not [each.formula for each in conditions if not holds(each.formula)]


@given(
    st.sampled_from(MEMBERS[2:-1]),
    st.lists(st.integers(-3, 3), min_size=10, max_size=10),
    st.booleans(),
)
def test_every_condition_holds_on_rows_with_ties(member, cells, offset):
    found = qpsvm.explain(member.with_params(offset=offset), np.reshape(cells, (5, 2)), Y[1:])
    assert all(holds(each.formula) for each in found.sections[-1].lines)


@pytest.mark.parametrize("kernel", [qpsvm.Polynomial(2, 1, 1), qpsvm.RBF(0.5)], ids=repr)
def test_the_dual_of_a_kernel_has_its_optimum_at_the_alpha_solved_for(kernel):
    member = qpsvm.SoftMargin(2, kernel=kernel)
    sections, solution = dict(qpsvm.explain(member, X, Y).sections), qpsvm.solve(member, X, Y)
    alpha = {f"α{'₁₂₃₄₅₆'[t]}": each for t, each in enumerate(solution.alpha)}
    shown = value(sections["The dual, on these rows"][0].formula, alpha)
    assert shown == pytest.approx(solution.objective, rel=1e-4)
    assert all(holds(each.formula) for each in sections["The conditions at the solution"])


def test_the_reader_of_these_tests_can_fail():
    assert holds("½(3/5)² + 2·(−1) = −91/50")
    assert not holds("0 ≤ 3/5 ≤ ½")
    assert not holds("2|−3| ≈ 6.01")


@pytest.mark.parametrize("member", MEMBERS, ids=repr)
def test_the_lagrangian_is_stationary_where_the_conditions_say(member):
    """At the solution it equals the optimum, and stays above that as the primal variables move."""
    from qpsvm.explaining.example import Example

    rows = X + 3 * (Y[:, None] > 0) * ("hard" in member.name)
    solution = qpsvm.solve(member, rows, Y)
    statement = member.statement(solution.data)
    example = Example(statement, solution)
    listed = ",  ".join(each.formula for each in next(example.solved())[1])
    known = {name: value(shown) for name, shown in (e.split(" = ") for e in listed.split(",  "))}
    formula = example.problem(statement.lagrangian)[0].formula.removeprefix("L = ")
    for name in sorted((each for each in known if each[0] in "αμηδ"), key=len, reverse=True):
        formula = formula.replace(name, f"({known[name]})")
    lowest = cp.Problem(cp.Minimize(value(formula, names := {})))
    box = [cp.abs(each) <= 10 for each in names.values()]  # six digits leave a slight slope
    found = cp.Problem(lowest.objective, box).solve(solver="CLARABEL")
    assert found == pytest.approx(solution.objective, abs=1e-3)


def test_rows_that_cannot_be_separated_show_their_witness():
    title, lines = qpsvm.explain(qpsvm.HardMargin(), [[0], [1], [2]], [1, -1, 1]).sections[-1]
    assert "no solution" in title
    assert len(lines) == 3
    assert all(holds(each.formula) for each in lines[1:])


def test_an_own_penalty_is_R():
    class Largest(qpsvm.Custom):
        def penalty(self, theta):
            return cp.norm_inf(theta)

    shown = str(qpsvm.explain(Largest(), X, Y))
    assert "minimize    R(θ) + CΣξₜ" in shown
    assert "Σαₜ − R*(v)" in shown


def test_what_is_no_loss_and_penalty_is_refused():
    with pytest.raises(qpsvm.InputError, match="not made of a loss"):
        qpsvm.explain(qpsvm.Perceptron())
    assert qpsvm.Perceptron()._repr_latex_() is None


def test_larger_data_is_not_written_out():
    found = qpsvm.explain(qpsvm.SoftMargin(), np.tile(X, (3, 1)), np.tile(Y, 3))
    assert found.sections == qpsvm.explain(qpsvm.SoftMargin()).sections
    assert "up to 12 rows" in found.notes[-1]


@pytest.mark.parametrize(
    "member", [*MEMBERS, qpsvm.HuberSVM(kernel="rbf"), qpsvm.NuSVM(kernel="poly")], ids=repr
)
def test_every_formula_is_plain_latex(member):
    found = qpsvm.explain(member, X, Y)
    assert found.to_latex().isascii()
    assert member._repr_latex_().isascii()
    for line in (line for _, lines in found.sections[:5] for line in lines):
        assert "\\" not in convert(latex(line.formula))
        known = re.sub(r"\\[lr]Vert", r"\\Vert", latex(line.formula)).replace("tfrac", "frac")
        MathTextParser("path").parse(f"${re.sub(r'e ', 'eq ', known)}$")


def test_labels_stay_text_in_latex():
    shown = qpsvm.explain(qpsvm.SoftMargin(), X, np.where(Y > 0, "50% $x_1", r"\input{a}"))
    assert r"50\% \$x\_1" in shown.to_latex()
    assert r"\input" not in shown.to_latex()


@pytest.mark.parametrize("member", MEMBERS, ids=repr)
def test_each_condition_of_a_report_has_its_equation(member):
    report = qpsvm.solve(member, X + 3 * (Y[:, None] > 0), Y).kkt
    assert all(each.equation and each.equation in str(report) for each in report.details)


def test_the_command(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("a,b,label\n2,2,1\n0,1,-1\n3,4,1\n")
    assert "θ₁ = 4/5,  θ₂ = 2/5" in run("explain", file, "-f", "hard").stdout
    assert "exactly" in run("explain", file, "-f", "hinge").stdout
    assert r"\lVert \theta" in run("explain", "--latex").stdout
    assert "The dual" in json.loads(run("explain", "--json").stdout)["sections"]
    for wrong in (["--latex", "--json"], ["--standardize"], ["-f", "hinge"], ["-f", "zero-one"]):
        assert run("explain", *wrong).exit_code == 2
