"""`explain`: the primal, its Lagrangian, the KKT conditions and the dual."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

from formulations.formulation import Formulation
from formulations.notation import Line, aligned, latex_words
from formulations.statement import Statement
from qpsvm import text
from qpsvm.core.inputs import DataOptions, prepare, require_formulation
from qpsvm.core.solve import solve
from qpsvm.explaining.example import Example

MOST_ROWS, MOST_COLUMNS = 12, 6  # that are written out


class Section(NamedTuple):
    title: str
    lines: list[Line]


@dataclass(frozen=True, repr=False)
class Explanation:
    """It prints as text, and shows as mathematics in a notebook. `to_latex` is for a document."""

    title: str
    sections: tuple[Section, ...]
    notes: tuple[str, ...] = ()

    def to_latex(self) -> str:
        """A fragment that needs only the package amsmath."""
        parts = [rf"\textbf{{{latex_words(self.title)}}}"]
        parts += [
            f"{latex_words(title)}:\n\\[{aligned(lines)}\\]" for title, lines in self.sections
        ]
        return "\n\n".join([*parts, *map(latex_words, self.notes)]) + "\n"

    def to_dict(self) -> dict[str, Any]:
        sections = {title: [vars(each) for each in lines] for title, lines in self.sections}
        return {**vars(self), "sections": sections, "latex": self.to_latex()}

    def _repr_latex_(self) -> str:
        lines = [Line(self.title, "")]
        for title, section in self.sections:
            lines += [Line("", ""), Line(f"{title}:", ""), *section]
        remarks = "".join(rf" $$\text{{{latex_words(each)}}}$$" for each in self.notes)
        return f"$${aligned(lines)}$${remarks}"

    def __repr__(self) -> str:
        parts = [text.printable(self.title)]
        for title, lines in self.sections:
            parts.append(f"{title}\n{text.table(('', each.words, each.formula) for each in lines)}")
        return "\n\n".join([*parts, *self.notes])


def explain(
    formulation: Formulation, X: Any = None, y: Any = None, **options: Unpack[DataOptions]
) -> Explanation:
    """The mathematics of any formulation that is a loss and a penalty.

    With up to 12 rows and 6 columns it is also written out in numbers, solved exactly, and each
    condition is shown to hold. The keywords are those of `solve`.
    """
    require_formulation(formulation)
    if X is None and y is None and not options:
        statement = formulation.statement()
        return Explanation(formulation.title, in_symbols(statement), _notes(statement))
    formulation, data = prepare(formulation, X, y, options)
    statement = formulation.statement(data := data.weighted_rows())
    sections, notes = in_symbols(statement), _notes(statement)
    if data.n > MOST_ROWS or (data.d > MOST_COLUMNS and formulation.kernel is None):
        size = f"{MOST_ROWS} rows and {MOST_COLUMNS} columns"
        notes += (
            f"The numbers are written out for up to {size}; this has {data.n:,} and {data.d:,}.",
        )
        return Explanation(formulation.title, sections, notes)
    example = Example(statement, solution := solve(formulation, data))
    if formulation.kernel is None:
        sections += (Section("The primal, on these rows", example.problem(statement.primal)),)
    dual = [each for each in statement.dual if "R(" not in each.formula]
    sections += (Section("The dual, on these rows", example.problem(dual)),)
    sections += tuple(Section(*each) for each in example.solved())
    classes = data.classes
    labels = f", and y is +1 for {classes.positive!r} and -1 for {classes.negative!r}"
    notes += (text.printable(f"Rows count from 1 here{labels * (classes.negative != -1)}."),)
    notes += (solution.message,) * (not solution.status.is_settled)
    return Explanation(formulation.title, sections, notes)


def in_symbols(statement: Statement) -> tuple[Section, ...]:
    return (
        Section("Notation", statement.definitions),
        Section("The primal", statement.primal),
        Section("Its Lagrangian", statement.lagrangian),
        Section("The KKT conditions", statement.conditions),
        Section("The dual", statement.dual),
    )


def _notes(statement: Statement) -> tuple[str, ...]:
    """Where the symbols are not those of a `Solution`."""
    form = statement.form
    notes = {
        "R is your penalty, with any constraints on θ.": form.penalty.general is not None,
        "wₜ is the weight of row t, and n their sum.": statement.weighted,
        f"A solution's alpha is this α divided by {statement.factor}.": statement.factor != "1",
        "A solution gives θ, θ₀ and α divided by ρ.": form.nu is not None,
    }
    return tuple(filter(notes.get, notes))
