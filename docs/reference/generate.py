"""The MkDocs hook that fills the reference in, from the docstrings and the command's own help."""

import json
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

import typer

import qpsvm
from qpsvm.cli.app import app

# A name goes under the first heading that has the start of its module.
HEADINGS = {
    "Solving": ("qpsvm.core", "qpsvm.solvers", "qpsvm.certify.exact", "formulations.errors"),
    "Kernels and features": ("formulations.kernels", "formulations.features"),
    "Formulations": ("formulations",),
    "Checking": ("qpsvm.auditing", "qpsvm.certify"),
    "Comparing and tuning": ("qpsvm.studies",),
    "Data and files": ("qpsvm.data", "qpsvm.io"),
    "Teaching": ("qpsvm.explaining", "qpsvm.display"),
    "Benchmarks": ("qpsvm.bench",),
}
NOT_EXPORTED = (
    "formulations.base.Declaration",
    "formulations.model.Model",
    "qpsvm.studies.path.Path",
    "qpsvm.io.export.QuadraticProgram",
    "qpsvm.bench.row.Row",
    "qpsvm.bench.row.Outcome",
)
MADE_BY_USERS = ("formulations", "qpsvm.io.readers", "qpsvm.studies.estimator", "qpsvm.bench.grid")
METHODS = (
    *("predict", "decision_function", "exact", "at", "split", "plot", "save"),
    *("to_csv", "to_html", "to_latex", "hinge", "squared_hinge", "huber", "pinball", "squared"),
)
OWN_METHODS = {
    "qpsvm.Formulation": ("dual", "with_params", "get_params", "subject_to"),
    "qpsvm.Custom": ("penalty", "loss", "build"),
}


def python_reference() -> Iterator[str]:
    paths = [*(f"qpsvm.{name}" for name in qpsvm.__all__), *NOT_EXPORTED]
    found = {path: resolve_name(path) for path in paths}
    for heading, modules in HEADINGS.items():
        yield f"## {heading}"
        for path in sorted(found, key=lambda path: isinstance(found[path], type)):
            if getattr(found[path], "__module__", found[path].__name__).startswith(modules):
                yield f"::: {path}\n    options: {json.dumps(_options(path, found.pop(path)))}"
    if found:
        raise LookupError(f"no heading takes {', '.join(found)}")


def _options(path: str, entry: Any) -> dict[str, Any]:
    methods = OWN_METHODS.get(path) or [each for each in METHODS if hasattr(entry, each)]
    is_exported, module = path not in NOT_EXPORTED, getattr(entry, "__module__", "")
    return {
        "members": methods or False,
        "inherited_members": methods or False,
        "merge_init_into_class": is_exported and module.startswith(MADE_BY_USERS),
        "show_root_full_path": is_exported,
    }


def command_reference() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        context = typer.Context(command, info_name=f"qpsvm {name}")
        lines = ["| Argument or option | Meaning |", "|---|---|"]
        for parameter in command.params:
            usage, meaning = parameter.get_help_record(context)
            lines.append(f"| `{usage}` | {meaning} |")
        yield from (f"## qpsvm {name}", command.help, "\n".join(lines))


def on_page_markdown(markdown: str, **_: Any) -> str:
    for mark, parts in (
        ("<!-- python -->", python_reference),
        ("<!-- commands -->", command_reference),
    ):
        if mark in markdown:
            markdown = markdown.replace(mark, "\n\n".join(parts()))
    return markdown
