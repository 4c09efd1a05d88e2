"""A formulation as plain values, and back. Only names in qpsvm's own table are ever built."""

from dataclasses import fields
from typing import Any

from formulations.base import Formulation
from qpsvm.catalog import BY_NAME
from qpsvm.storage.archive import Header
from qpsvm.storage.saved import SavedFormulation
from qpsvm.text import printable


def recipe_of(formulation: Formulation) -> dict[str, Any]:
    settings = None
    if type(formulation) is BY_NAME.get(formulation.name):
        settings = {each.name: getattr(formulation, each.name) for each in fields(formulation)}
    return {
        "name": formulation.name,
        "description": repr(formulation),
        "offset": formulation.offset,
        "settings": settings,
    }


def formulation_from(recipe: Header) -> Formulation:
    kind = BY_NAME.get(recipe["name"])
    if kind is not None and recipe["settings"] is not None:
        return kind(**recipe["settings"])
    stand_in = SavedFormulation(printable(recipe["description"]), offset=recipe["offset"])
    object.__setattr__(stand_in, "name", printable(recipe["name"]))
    return stand_in
