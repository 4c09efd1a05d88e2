"""The perceptron: a baseline that finds some separator, where the margin asks for the best."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import ClassVar

from formulations.base import Declaration, Examples
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.model import Model


@dataclass(frozen=True, repr=False)
class Perceptron(Formulation):
    """Go round the rows; at each with yₜ(θ·xₜ + θ₀) ≤ 0, add yₜxₜ to θ and yₜ to θ₀.

    So θ = Σαₜyₜxₜ, where αₜ counts the mistakes on row t. It stops after a round with no mistake,
    which never comes on data that is not separable, or after `max_mistakes`.
    """

    name: ClassVar[str] = "perceptron"
    problem_kind = "baseline"
    max_mistakes: int = field(default=100_000, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.max_mistakes, Integral) or self.max_mistakes < 1:
            raise InputError(
                f"max_mistakes must be a whole number from 1 up, not {self.max_mistakes!r}"
            )

    def takes_kernel(self, data: Examples) -> bool:
        return True

    def write(self, m: Model) -> Declaration:
        raise InputError("the perceptron has no objective, and so no cvxpy problem")
