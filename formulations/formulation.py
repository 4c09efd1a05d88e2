"""What every formulation is, and what it can say of itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, MISSING, dataclass, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from formulations.base import Declaration, Examples
from formulations.common_form import CommonForm
from formulations.errors import InputError
from formulations.gram import kernel_factor
from formulations.kernels import Kernel, as_kernel
from formulations.model import Model
from formulations.notation import Line, aligned, latex_words

if TYPE_CHECKING:
    import cvxpy as cp

    from formulations.statement import Statement

_TITLES = {  # where the name itself will not do
    "hard": "Hard margin",
    "soft": "Soft margin",
    "hinge": "Regularized hinge",
    "l1": "L1 penalty",
    "nu": "ν-SVM",
    "huber": "Huber loss",
    "pinball": "Pinball loss",
}
_SYMBOLS = {"lam": "λ", "nu": "ν", "tau": "τ", "gamma": "γ"}
_ANY_WIDTH = 120  # columns, for a penalty to be written on where there is no data


def symbol(setting: str) -> str:
    return _SYMBOLS.get(setting, setting)


class _KernelField:
    """Turns what is given as `kernel=` into a `Kernel`, whatever a subclass's own set-up does."""

    def __get__(self, formulation: object, _: object = None) -> Kernel | None:
        return None if formulation is None else vars(formulation)["kernel"]

    def __set__(self, formulation: object, given: Any) -> None:
        vars(formulation)["kernel"] = as_kernel(given)


@dataclass(frozen=True, repr=False)
class Formulation(ABC):
    """A way to pose the search for a classifier. `offset=False` fixes θ₀ = 0.

    `kernel` is `RBF`, `Polynomial`, a function of two matrices, a Gram matrix or "precomputed".
    It needs the penalty ½‖θ‖².
    """

    name: ClassVar[str]
    problem_kind: ClassVar[Literal["convex", "integer", "baseline"]] = "convex"
    is_dual: ClassVar[bool] = False  # whether its unknowns are α
    # Whether a solution lists its constraints' multipliers and its own variables by name.
    lists_by_name: ClassVar[bool] = False
    _: KW_ONLY
    offset: bool = True
    kernel: _KernelField = _KernelField()

    @abstractmethod
    def write(self, m: Model) -> Declaration:
        """The problem in cvxpy, on rows that are the features themselves."""

    def common_form(self, data: Examples) -> CommonForm | None:
        """Its loss and its penalty; None if it is no member of the family."""
        return None

    def declare(self, data: Examples) -> Declaration:
        """Write the problem out. With a kernel, the rows are a factor of the Gram matrix."""
        if self.kernel is None:
            return self.write(Model.on(data, self.offset))
        factor = Examples(kernel_factor(self.kernel, data, self.offset), data.y, data.weights)
        declaration = self.write(Model.on(factor, self.offset))
        return replace(declaration, read=lambda: replace(declaration.read(), theta=None))

    def takes_kernel(self, data: Examples) -> bool:
        form = self.common_form(data)
        return form is not None and form.penalty.is_plain

    def dual(self) -> Formulation:
        """The Lagrange dual, which has the same optimum. The dual of a dual is its primal."""
        from formulations.derived import Dual

        return Dual(self)

    def subject_to(self, **constraints: Callable[[Any], cp.Constraint]) -> Formulation:
        """This formulation with more constraints: `subject_to(rising=lambda m: m.theta >= 0)`."""
        from formulations.derived import Constrained

        return Constrained(self, tuple(constraints.items()))

    def get_params(self) -> dict[str, Any]:
        """Its settings by name."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    def with_params(self, **values: Any) -> Self:
        """A copy with other settings: any of its own, and any of its kernel's."""
        own = self.get_params()
        changed = replace(self, **{name: each for name, each in values.items() if name in own})
        rest, kernel = {k: each for k, each in values.items() if k not in own}, changed.kernel
        known = [*own, *getattr(kernel, "__dataclass_fields__", ())]
        if unknown := [name for name in rest if name not in known]:
            raise InputError(f"{self!r} has no {unknown[0]} to vary; it has {', '.join(known)}")
        return replace(changed, kernel=replace(kernel, **rest)) if rest else changed  # type: ignore[type-var]

    def __sklearn_clone__(self) -> Self:
        return self  # it cannot be changed

    @property
    def price_name(self) -> str:
        """The setting that weighs the loss against the penalty."""
        return "C"

    def with_C(self, C: float, total_weight: float) -> Self:
        """The formulation at another C, on rows of this total weight."""
        return self.with_params(C=C)

    @property
    def title(self) -> str:
        """Its name and its settings in words, as for a slide."""
        name, settings = self.name.removesuffix("-dual"), self.get_params()
        said = [
            _TITLES.get(name, name[:1].upper() + name[1:].replace("-", " ")),
            *["dual"] * self.is_dual,
        ]
        said += [f"no {switch}" for switch in ("offset", "half") if not settings.pop(switch, True)]
        settings.pop("max_mistakes", None)
        if self.kernel is not None:
            said.append(self.kernel.title)
            settings["gamma"] = getattr(self.kernel, "gamma", None) or settings.get("gamma")
        numbers = {name: each for name, each in settings.items() if isinstance(each, Real)}
        return ", ".join(said + [f"{symbol(k)} = {float(v):.4g}" for k, v in numbers.items()])

    def statement(self, data: Examples | None = None) -> Statement:
        """Its mathematics. Without data, as for any rows of equal weight."""
        from formulations.statement import Statement

        rows = data or Examples(np.zeros((2, _ANY_WIDTH)), np.array([1.0, -1.0]), np.ones(2))
        if (form := self.common_form(rows)) is None:
            more = "" if data else ", or needs its data to show that it is"
            raise InputError(f"{self!r} is not made of a loss and a convex penalty{more}")
        return Statement.of(form, self.price_name, bool((rows.weights != 1).any()))

    def as_written(self, data: Examples | None = None) -> list[Line]:
        """Its own problem, primal or dual; nothing if it is not a loss and a penalty."""
        try:
            statement = self.statement(data)
        except InputError:
            return []
        problem = statement.dual if self.is_dual else statement.primal
        where = statement.definitions[self.is_dual : 1 + 3 * self.is_dual]
        return [*problem, replace(where[0], words="where"), *where[1:]]

    def _repr_latex_(self) -> str | None:
        lines = self.as_written()
        return f"$$\\text{{{latex_words(self.title)}}}$$ $${aligned(lines)}$$" if lines else None

    def __repr__(self) -> str:
        settings = (
            f"{each.name}={getattr(self, each.name)!r}"
            for each in sorted(fields(self), key=lambda f: (f.kw_only is True, f.name == "kernel"))
            if not each.kw_only or each.default is MISSING
            or getattr(self, each.name) != each.default
        )  # fmt: skip
        return f"{type(self).__name__}({', '.join(settings)})"
