"""Formulations by the names that the command uses."""

from dataclasses import dataclass, fields
from typing import Any

from formulations.base import Formulation
from formulations.errors import InputError
from formulations.hard_margin import HardMargin, HardMarginDual
from formulations.hinge import C_from_lam, RegularizedHinge, lam_from_C
from formulations.soft_margin import SoftMargin, SoftMarginDual

STANDARD = (HardMargin, HardMarginDual, SoftMargin, SoftMarginDual, RegularizedHinge)
BY_NAME: dict[str, type[Formulation]] = {kind.name: kind for kind in STANDARD}


@dataclass(frozen=True)
class Parameters:
    """The settings that a name leaves open. Each formulation takes those it has."""

    C: float | None = None
    lam: float | None = None
    offset: bool = True
    half: bool = True


def formulation_named(name: str, parameters: Parameters, total_weight: float) -> Formulation:
    """Build a formulation. Of C and λ, one not given is matched to the other; by default C = 1."""
    kind = BY_NAME.get(name.lower())
    if kind is None:
        raise InputError(f"unknown formulation {name!r}; choose from {', '.join(BY_NAME)}")
    C, lam, half = parameters.C, parameters.lam, parameters.half
    if C is None:
        C = 1.0 if lam is None else C_from_lam(lam, total_weight, half=half)
    SoftMargin(C)  # a bad C is refused even where it goes unused
    takes = {each.name for each in fields(kind)}
    if lam is None and "lam" in takes:
        lam = lam_from_C(C, total_weight, half=half)
    settings: dict[str, Any] = {"C": C, "lam": lam, "offset": parameters.offset, "half": half}
    return kind(**{key: value for key, value in settings.items() if key in takes})
