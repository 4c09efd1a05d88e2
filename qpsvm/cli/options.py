"""The options that commands share, other than those for reading (see `reading`)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from formulations.base import Formulation
    from qpsvm.data.dataset import Dataset

NAMES = (
    "hard, hard-dual, soft, soft-dual, hinge, l1, squared-hinge, nu, zero-one, perceptron or "
    "FILE.py:Name"
)

Name = Annotated[str, typer.Option("--formulation", "-f", help=f"{NAMES}.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]


def _option(*names: str, help: str, panel: str = "The problem") -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel)


@dataclass(frozen=True)
class ProblemOptions:
    C: Annotated[float | None, _option("-C", help="The price of slack; 1 by default.")] = None
    lam: Annotated[float | None, _option("--lam", help="λ, which is 1/(nC).")] = None
    offset: Annotated[bool, _option(help="Fit θ₀, or fix it at 0.")] = True
    half: Annotated[bool, _option(help="½‖θ‖² + CΣξ, or θ·θ + CΣξ.")] = True
    kernel: Annotated[str, _option(help="linear, rbf, poly or precomputed.")] = "linear"
    gamma: Annotated[str | None, _option(help="The kernel's γ, or scale: 1/(d·variance).")] = None
    degree: Annotated[int | None, _option(help="The degree of poly; 3 by default.")] = None
    coef0: Annotated[float | None, _option(help="The constant of poly; 1 by default.")] = None
    others: Annotated[
        list[str] | None, _option("--set", help="Another parameter, as nu=0.2; repeatable.")
    ] = None

    def formulations(self, names: Sequence[str], data: "Dataset") -> list["Formulation"]:
        from qpsvm.catalog import Parameters, formulations_named, kernel_named

        kernel = kernel_named(self.kernel, self.gamma, self.degree, self.coef0)
        parameters = Parameters(self.C, self.lam, self.offset, self.half, self.others or (), kernel)
        return formulations_named(names, parameters, float(data.weights.sum()))

    def formulation(self, name: str, data: "Dataset") -> "Formulation":
        return self.formulations([name], data)[0]


@dataclass(frozen=True)
class SolveOptions:
    tol: Annotated[float, _option(help="The largest relative gap.", panel="Solving")] = 1e-8
    time_limit: Annotated[float | None, _option(help="Seconds a solve.", panel="Solving")] = None
    polish: Annotated[bool, _option(help="Polish a cvxpy solver's answer.", panel="Solving")] = True
