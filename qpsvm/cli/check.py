"""`qpsvm check`."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass, replace
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.errors import InputError
from qpsvm.cli.options import NAMES, NUMBER, Json, ProblemOptions
from qpsvm.cli.output import finish, note, plain, with_progress
from qpsvm.cli.reading import DataOptions, File, Scheduler, on_scheduler

if TYPE_CHECKING:
    from qpsvm.auditing.marks import Marks
    from qpsvm.auditing.parts import Verdicts
    from qpsvm.auditing.verdict import Verdict
    from qpsvm.data.dataset import Dataset

_ANSWERS = (
    "A LIBSVM or LIBLINEAR model, a model that --save wrote, a CSV of candidates (one a row), or "
    "the vector that a solver found for an exported problem."
)


@dataclass(frozen=True)
class CheckOptions:
    formulation: Annotated[
        str | None,
        typer.Option("--formulation", "-f", help=f"{NAMES}. By default a model's own, else soft."),
    ] = None
    tol: Annotated[float, typer.Option(help="The largest relative gap.", **NUMBER)] = 1e-8
    decimals: Annotated[
        int | None, typer.Option(help="Accept the optimum rounded to this many places.")
    ] = None
    free_bias: Annotated[
        bool, typer.Option("--free-bias", help="The LIBLINEAR model was trained with -R.")
    ] = False


def check(
    file: File,
    answer: Annotated[Path, typer.Argument(help=_ANSWERS)],
    *,
    scheduler: Scheduler = None,
    as_json: Json = False,
    checking: CheckOptions,
    problem: ProblemOptions,
    reading: DataOptions,
) -> None:
    """Say whether an answer from elsewhere is optimal on the data, and if not, why."""
    request = _Request(file, answer, checking, problem, reading)

    def judged(_: object) -> tuple[object, bool]:
        result = request.judged()
        return plain(result) if as_json else str(result), result.ok  # either may take a solve

    with on_scheduler(scheduler, file):
        shown, ok = with_progress(f"Checking {answer}", judged)
    finish(shown, as_json, ok)


@dataclass(frozen=True)
class _Request:
    file: str
    answer: Path
    checking: CheckOptions
    problem: ProblemOptions
    reading: DataOptions

    def judged(self) -> Verdict | Verdicts | Marks:
        if not self.answer.is_file():
            raise InputError(f"{self.answer}: there is no such file. The data comes first")
        if self.answer.suffix.lower() == ".npz":
            raise InputError(
                f"{self.answer} is no answer: give the data first, and a vector as .npy"
            )
        if zipfile.is_zipfile(self.answer):
            self._refuse_free_bias()
            return self._saved_model()
        if self._is_library_model(self.answer):
            return self._library_model()
        self._refuse_free_bias()
        return self._candidates()

    def _refuse_free_bias(self) -> None:
        if self.checking.free_bias:
            raise InputError("--free-bias is for a LIBLINEAR model only")

    def _is_library_model(self, path: Path) -> bool:
        from qpsvm.io.readers.model_files import is_model_file

        return path.suffix.lower() != ".npy" and is_model_file(path, self._encoding)

    @property
    def _encoding(self) -> str:
        return self.reading.read_options().encoding

    def _saved_model(self) -> Verdict | Verdicts:
        from qpsvm.auditing.audit import audit_solution, labelled_as
        from qpsvm.io.models.model import load
        from qpsvm.io.models.recipes import SavedFormulation
        from qpsvm.io.readers.read import read_for_model

        if self.checking.decimals is not None:
            raise InputError("--decimals is for rounded answers, and a saved model is not rounded")
        solution, name = load(self.answer), self.checking.formulation
        known, options = solution.data.inputs, self.reading.read_options()
        self._require_as_trained(known)
        table = read_for_model(self.file, known, options)
        if table.labels is None:
            raise InputError(f"{self.file}: it has no labels")
        for each in table.notes:
            note(each)
        weighting = self.reading.weighting
        data = table.describe(labelled_as(solution, table.X, table.labels, class_weight=weighting))
        if name is None and isinstance(solution.formulation, SavedFormulation):
            raise InputError(f"the model holds only the name of {solution.formulation!r}: give -f")
        self._require_own_problem(ProblemOptions())
        formulation = self.problem.formulation(name, data) if name else solution.formulation
        return audit_solution(solution, formulation, data, self.checking.tol, bool(weighting))

    def _library_model(self) -> Verdict | Verdicts:
        from qpsvm.auditing.library_models import with_their_rows
        from qpsvm.auditing.parts import Verdicts
        from qpsvm.io.readers.model_files import LiblinearModel, read_model_file

        models = read_model_file(self.answer, self._encoding)
        if isinstance(first := models[0], LiblinearModel):
            kernel, multiclass = "linear", "ovr"
        else:
            self._refuse_free_bias()
            kernel, multiclass = first.kernel, "ovo"
        if len(models) == 1:
            return self._library_part(first, self.reading.read(self.file, kernel))
        data = self.reading.read(self.file, kernel, multiclass=multiclass)
        return Verdicts.of(data, starmap(self._library_part, with_their_rows(models, data)))

    def _library_part(self, model: Any, data: Dataset) -> Verdict:
        from qpsvm.auditing.judge import judge_of, price_of_nu
        from qpsvm.auditing.library_models import model_answer, orientation, own_judge
        from qpsvm.auditing.verdict import verdict_on

        checking, C = self.checking, self.problem.C
        notes: list[str] = []
        sign = orientation(model, data, chosen=self.reading.positive is not None)
        if checking.formulation:
            formulation = self.problem.formulation(checking.formulation, data)
            judge = judge_of(formulation, data, checking.tol)
        else:
            if getattr(model, "has_nu", False):
                C, *notes = price_of_nu(model.coefficients, self._nu(data), data)
            else:
                self._require_own_problem(ProblemOptions(C=C))
            judge = own_judge(model, data, checking.tol, C, checking.free_bias)
        candidate = model_answer(model, data, sign)
        if not judge.problem.checks_alpha:
            candidate = replace(candidate, alpha=None)
        return verdict_on(judge, candidate, checking.decimals, tuple(notes))

    def _nu(self, data: Dataset) -> float:
        if not self.problem.others:
            raise InputError("a model file does not record ν: give it as in --set nu=0.5")
        if self.reading.weighting:
            raise InputError("LIBSVM's ν-SVM does not heed class weights: leave them out")
        self._require_own_problem(ProblemOptions(others=self.problem.others))
        return float(self.problem.formulation("nu", data).get_params()["nu"])

    def _candidates(self) -> Verdict | Marks:
        from qpsvm.auditing.answer_files import read_answers
        from qpsvm.auditing.judge import judge_of
        from qpsvm.auditing.marks import mark
        from qpsvm.io.readers.read import is_text

        given = Path(self.file)
        if (
            given.is_file()
            and is_text(given)
            and (zipfile.is_zipfile(given) or self._is_library_model(given))
        ):
            raise InputError(f"the data comes first: qpsvm check {self.answer} {self.file}")
        data = self.reading.read(self.file, self.problem.kernel)
        formulation = self.problem.formulation(self.checking.formulation or "soft", data)
        judge = judge_of(formulation, data, self.checking.tol)
        entries, notes = read_answers(self.answer, judge.formulation, judge.data, self._encoding)
        for each in notes:
            note(f"{self.answer}: {each}")
        marks = mark(judge, entries, self.checking.decimals)
        if len(marks.rows) > 1:
            return marks
        only = marks.rows[0][1]
        if isinstance(only, str):
            raise InputError(f"{self.answer}: {only}")
        return only

    def _require_own_problem(self, allowed: ProblemOptions) -> None:
        if self.checking.formulation is None and self.problem != allowed:
            raise InputError("a model states its own problem: to judge it against another, give -f")

    def _require_as_trained(self, trained: Dataset) -> None:
        """A model brings its classes and its standardizing, so options may only repeat them."""
        reading, classes = self.reading, trained.classes
        pair = sorted(map(classes.place_of, reading.classes or ()))
        conflicts = {
            "--standardize": reading.standardize and trained.standardizer is None,
            "--positive": reading.positive is not None
            and (trained.has_parts or classes.place_of(reading.positive) != 1),
            "--classes": pair not in ([], [*range(len(classes.labels))]),
        }
        for option in filter(conflicts.get, conflicts):
            raise InputError(f"{option} does not fit the model, which is of {trained.summary}")
