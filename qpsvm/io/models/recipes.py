"""A formulation as plain values, and back. Only names in qpsvm's own table are ever built."""

from dataclasses import fields
from typing import Any

from formulations.base import Formulation
from formulations.kernels import Kernel
from qpsvm.catalog import BY_NAME
from qpsvm.io.models.archive import Header
from qpsvm.io.models.saved import SavedFormulation
from qpsvm.text import printable


def recipe_of(formulation: Formulation) -> dict[str, Any]:
    """Its kernel is no part of the recipe: that is kept with the support vectors."""
    settings = None
    if type(formulation) is BY_NAME.get(formulation.name):
        names = (each.name for each in fields(formulation) if each.name != "kernel")
        settings = {name: getattr(formulation, name) for name in names}
    return {
        "name": formulation.name,
        "description": repr(formulation),
        "offset": formulation.offset,
        "settings": settings,
    }


def formulation_from(recipe: Header, kernel: Kernel | None) -> Formulation:
    kind = BY_NAME.get(recipe["name"])
    if kind is not None and recipe["settings"] is not None:
        return kind(**recipe["settings"] | ({} if kernel is None else {"kernel": kernel}))
    stand_in = SavedFormulation(printable(recipe["description"]), offset=recipe["offset"])
    object.__setattr__(stand_in, "name", printable(recipe["name"]))
    return stand_in
