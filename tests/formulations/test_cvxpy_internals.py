"""cvxpy may drop any of these names in a new release. The test that then fails says which."""

import ast
import re
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import cvxpy as cp
import pytest

ROOT = Path(__file__).parents[2]
INTERNALS = ROOT / "formulations" / "cvxpy_internals.py"
IMPORTED = [
    f"{node.module}:{each.name}"
    for node in ast.parse(INTERNALS.read_text("utf-8")).body
    if isinstance(node, ast.ImportFrom) and node.module.startswith("cvxpy.")
    for each in node.names
]
ATTRIBUTES = [
    "variable.save_value",
    "constraint.dual_variables",
    "atom._domain",
    "atom.numeric",
    "atom.tree_copy",
    "chain.solve_via_data",
    "chain.compose_var_id_map",
    "chain.invert",
    "chain.solver.invert",
    "program.id_to_var",
    "program.var_id_to_col",
]


def private_names_in(code):
    attributes = "|".join(each.rpartition(".")[2] for each in ATTRIBUTES)
    modules = r"(?:from|import) cvxpy\.\w+|cp\.(?:atoms|settings|reductions|lin_ops)"
    return re.findall(rf"{modules}|param_prob|\.(?:{attributes})\b", code)


@pytest.mark.parametrize("name", IMPORTED)
def test_an_imported_name_is_still_there(name):
    assert resolve_name(name) is not None


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_an_attribute_is_still_there(name):
    variable = cp.Variable(2)
    atom, constraint = cp.sum_squares(variable), variable >= 1
    data, chain, _ = cp.Problem(cp.Minimize(atom), [constraint]).get_problem_data(cp.CLARABEL)
    owners = SimpleNamespace(
        variable=variable, atom=atom, constraint=constraint, chain=chain, program=data["param_prob"]
    )
    assert attrgetter(name)(owners) is not None


def test_no_other_file_uses_one():
    sources = [*(ROOT / "qpsvm").rglob("*.py"), *(ROOT / "formulations").glob("*.py")]
    texts = {path: path.read_text("utf-8") for path in sources}
    users = [path for path, code in texts.items() if "cvxpy" in code and private_names_in(code)]
    assert users == [INTERNALS]
