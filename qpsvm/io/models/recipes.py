"""A formulation as plain values, and back. Only names in qpsvm's own table are ever built."""

from dataclasses import dataclass
from typing import Any, NoReturn

from formulations.derived import Dual
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.kernels import Kernel
from formulations.model import Model
from qpsvm.catalog import BY_NAME
from qpsvm.io.models.archive import Header
from qpsvm.text import printable


@dataclass(frozen=True, repr=False)
class SavedFormulation(Formulation):
    """Stands for a formulation that is not one of qpsvm's, whose code no model holds."""

    description: str

    def write(self, m: Model) -> NoReturn:
        raise InputError(f"a saved model holds only the name of {self!r}: solve with the original")

    def __repr__(self) -> str:
        return self.description


def recipe_of(formulation: Formulation) -> dict[str, Any]:
    """Its kernel is no part of the recipe: that is kept with the support vectors."""
    settings = None
    own = formulation.base if isinstance(formulation, Dual) else formulation
    if type(own) is BY_NAME.get(own.name):
        settings = {name: each for name, each in own.get_params().items() if name != "kernel"}
    return {
        "name": formulation.name,
        "description": repr(formulation),
        "offset": formulation.offset,
        "settings": settings,
    }


def formulation_from(recipe: Header, kernel: Kernel | None) -> Formulation:
    name = recipe["name"]
    kind = BY_NAME.get(name) or BY_NAME.get(name.removesuffix("-dual"))
    if kind is not None and recipe["settings"] is not None:
        found = kind(**recipe["settings"], kernel=kernel)
        return found if name in BY_NAME else found.dual()
    stand_in = SavedFormulation(
        printable(recipe["description"]), offset=recipe["offset"], kernel=kernel
    )
    object.__setattr__(stand_in, "name", printable(recipe["name"]))
    return stand_in
