"""The manual's examples run, and print what the manual says they do."""

import re
import shlex
from pathlib import Path

import pytest

import qpsvm
from tests.support import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
# Residuals at rounding level differ from one processor to the next, and so do a comparison's times.
NOISE = re.compile(r"(?<![\w.])(0|\d(\.\d)?e-(0[7-9]|[1-9]\d))(?![\w.])")
TIMES = re.compile(r"(?m)^([A-Z]  .* osqp .*?) +\d+$")


def words(text):
    return NOISE.sub("0", TIMES.sub(r"\1", text)).split()


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=page_name
)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code, shown in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "sh":
            for line in code.splitlines():
                assert run(*shlex.split(line)[1:]).exit_code == 0, line
            continue
        exec(code, names)
        printed = words(capsys.readouterr().out)
        if shown.endswith("\n…\n"):
            printed[len(words(shown)) - 1 :] = ["…"]
        assert printed == words(shown), code


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")([\w./-]+)[#)"]', page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", qpsvm.__all__)
def test_the_reference_has_a_docstring_for_every_public_name(name):
    written = getattr(qpsvm, name).__doc__
    assert written
    assert not written.startswith(f"{name}(")  # what a dataclass makes up


def test_the_changelog_and_the_package_agree_on_the_version():
    assert f"\n## {qpsvm.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert f'version = "{qpsvm.__version__}"' in (ROOT / "pyproject.toml").read_text("utf-8")
