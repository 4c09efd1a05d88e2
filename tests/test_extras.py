import sys

import pytest

from tests.support import run


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        (("--scheduler", "unused://", "--solver", "native"), "dask"),
        (("--solver", "rehline"), "peers"),
        (("--solver", "piqp"), "solvers"),
        (("--solver", "scip"), "scip"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(options, extra, monkeypatch, tmp_path):
    for module in ("distributed", "rehline"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("qpsvm.solvers.cvxpy.quirks.installed_solvers", lambda: ())
    result = run("bench", "separable:10x2", "--store", tmp_path / "rows", *options)
    assert result.exit_code == 2
    assert f'-m pip install "qpsvm[{extra}]"' in result.stderr
