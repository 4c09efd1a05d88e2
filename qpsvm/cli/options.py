"""The options that commands share, other than those for reading (see `reading`)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from formulations.numbers import Quotient, as_printed, number
from qpsvm.catalog import BY_NAME, Parameters, formulations_named, kernel_named

if TYPE_CHECKING:
    from formulations.formulation import Formulation
    from qpsvm.data.dataset import Dataset

_PRIMALS = [name for name, kind in BY_NAME.items() if not kind.is_dual]
NAMES = f"{', '.join(_PRIMALS)} or FILE.py:Name. NAME-dual is the dual"


def _number(given: Any) -> float:
    try:
        return number(given)
    except ValueError:
        raise typer.BadParameter(f"{given!r} is not a number or a fraction") from None


NUMBER: dict[str, Any] = {"parser": _number, "metavar": "NUMBER"}
Name = Annotated[str, typer.Option("--formulation", "-f", help=f"{NAMES}.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]


def options_in(panel: str, **shared: Any) -> Callable[..., Any]:
    """A maker of the options that `--help` lists under one heading."""

    def option(words: str, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, help=words, rich_help_panel=panel, **shared | settings)

    return option


problem_option, solving_option = options_in("The problem"), options_in("Solving")

Solver = Annotated[str, solving_option("auto, native, or one of cvxpy's.")]
Tol = Annotated[float, solving_option("The largest relative gap.", **NUMBER)]
TimeLimit = Annotated[float | None, solving_option("Seconds a solve.", **NUMBER)]


@dataclass(frozen=True)
class ProblemOptions:
    C: Annotated[
        float | None, problem_option("The price of slack; 1 by default.", "-C", **NUMBER)
    ] = None
    lam: Annotated[float | None, problem_option("λ, which is 1/(nC).", "--lam", **NUMBER)] = None
    offset: Annotated[bool, problem_option("Fit θ₀, or fix it at 0.")] = True
    half: Annotated[bool, problem_option("½‖θ‖² + CΣξ, or θ·θ + CΣξ.")] = True
    kernel: Annotated[str, problem_option("linear, rbf, poly or precomputed.")] = "linear"
    gamma: Annotated[str | None, problem_option("γ; scale, 1/(d·variance); or auto, 1/d.")] = None
    degree: Annotated[int | None, problem_option("The degree of poly; 3 by default.")] = None
    coef0: Annotated[
        float | None, problem_option("The constant of poly; 1 by default.", **NUMBER)
    ] = None
    nearest_semidefinite: Annotated[
        bool, problem_option("Mend an indefinite Gram matrix.", "--nearest-semidefinite")
    ] = False
    others: Annotated[
        list[str] | None, problem_option("Another parameter, as nu=0.2; repeatable.", "--set")
    ] = None

    def formulations(self, names: Sequence[str], data: "Dataset | None") -> list["Formulation"]:
        kernel = kernel_named(
            self.kernel, self.gamma, self.degree, self.coef0, self.nearest_semidefinite
        )
        parameters = Parameters(self.C, self.lam, self.offset, self.half, self.others or (), kernel)
        return formulations_named(names, parameters, float(data.weights.sum()) if data else 1.0)

    def with_exact_C(self) -> "ProblemOptions":
        """With C as a fraction, so that a λ that is matched to it is 1/(nC) itself."""
        C = 1 if self.C is None else self.C
        is_matched = self.lam is None and 0 < C < math.inf
        return replace(self, C=Quotient(as_printed(C))) if is_matched else self

    def formulation(self, name: str, data: "Dataset | None") -> "Formulation":
        return self.formulations([name], data)[0]


@dataclass(frozen=True)
class PricesOptions(ProblemOptions):
    """The same options, with any number of prices."""

    C: Annotated[
        list[float] | None, problem_option("The price of slack; repeatable.", "-C", **NUMBER)
    ] = None  # type: ignore[assignment]
    lam: Annotated[
        list[float] | None, problem_option("λ = 1/(nC); repeatable.", "--lam", **NUMBER)
    ] = None  # type: ignore[assignment]

    def grid(
        self, names: Sequence[str], data: "Dataset", paired: bool = False
    ) -> list["Formulation"]:
        """Each formulation at each price. If `paired`, one C and one λ go each to its own."""
        points: list[dict[str, Any]] = [{"C": C} for C in self.C or ()]
        points += [{"lam": lam} for lam in self.lam or ()]
        if paired and len(self.C or ()) == len(self.lam or ()) == 1:
            points = [points[0] | points[1]]
        shared: dict[str, Any] = vars(self) | {"C": None, "lam": None}
        built = [
            ProblemOptions(**shared | each).formulations(names, data) for each in points or [{}]
        ]
        # One that has no price is the same at each.
        return [
            each
            for one_name in zip(*built, strict=True)
            for place, each in enumerate(one_name)
            if each not in one_name[:place]
        ]


@dataclass(frozen=True)
class SolveOptions:
    tol: Tol = 1e-8
    time_limit: TimeLimit = None
    polish: Annotated[bool, solving_option("Polish a cvxpy solver's answer.")] = True
