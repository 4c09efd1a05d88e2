"""The manual's examples run, and print what the manual says they do."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(python|sh)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
# Residuals at rounding level differ from one processor to the next.
NOISE = re.compile(r"(?<![\w.])(0|\d\.\de-(0[7-9]|[1-9]\d))(?![\w.])")


def words(text):
    return NOISE.sub("0", text).split()


def page_name(page):
    return page.name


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
        printed = capsys.readouterr().out
        if shown:
            assert words(printed) == words(shown), code


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")([\w./-]+)[#)"]', page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
