"""Formulations by the names that the command uses, and objects from a user's own file."""

import hashlib
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields, replace
from importlib.util import module_from_spec, spec_from_file_location
from inspect import isabstract
from pathlib import Path
from types import ModuleType
from typing import Any

from formulations import variants
from formulations.custom import Custom
from formulations.errors import InputError
from formulations.formulation import Formulation
from formulations.hard_margin import HardMargin, HardMarginDual
from formulations.hinge import C_from_lam, RegularizedHinge, lam_from_C
from formulations.kernels import FunctionKernel, Kernel, Precomputed, as_kernel
from formulations.nu import NuSVM, NuSVMDual
from formulations.numbers import number
from formulations.perceptron import Perceptron
from formulations.soft_margin import SoftMargin, SoftMarginDual
from formulations.zero_one import ZeroOne

STANDARD = (HardMargin, HardMarginDual, SoftMargin, SoftMarginDual, RegularizedHinge)
_SHIPPED: tuple[type[Formulation], ...] = (
    *STANDARD,
    *variants.SHIPPED,
    NuSVM,
    NuSVMDual,
    ZeroOne,
    Perceptron,
)
BY_NAME = {kind.name: kind for kind in _SHIPPED}
USER_MODULE_PREFIX = "qpsvm_file_"
_OPTIONS = {"C": "-C", "lam": "--lam", "half": "--no-half", "offset": "--no-offset"}


@dataclass(frozen=True)
class Parameters:
    """The settings that a name leaves open. Each formulation takes those it has."""

    C: float | None = None
    lam: float | None = None
    offset: bool = True
    half: bool = True
    others: Sequence[str] = ()  # each NAME=VALUE
    kernel: Kernel | None = None


def formulations_named(
    names: Sequence[str], parameters: Parameters, total_weight: float
) -> list[Formulation]:
    """Build formulations from their names, or from FILE.py:Name for a class or an instance.

    For ours, of C and λ the one not given is matched to the other, and by default C = 1. A user's
    own keeps its defaults for whatever is not given. With a kernel, "hard" and "soft" mean
    their duals. Any name may end in -dual.
    """
    if parameters.kernel is not None:
        names = [f"{name}-dual" if name.lower() in ("hard", "soft") else name for name in names]
    duals = [name.lower().endswith("-dual") and name.lower() not in BY_NAME for name in names]
    names = [
        name[: -len("-dual")] if dual else name for name, dual in zip(names, duals, strict=True)
    ]
    found = [_look_up(name) for name in names]
    others = dict(map(_assignment, parameters.others))
    if len(others) < len(parameters.others):
        raise InputError("--set gives one parameter twice")
    known = sorted({name for each in found for name in _parameter_names(each)})
    if unknown := [name for name in others if name not in known]:
        raise InputError(f"--set {unknown[0]}: no such parameter; there are {', '.join(known)}")
    if taken := [name for name in others if name in _OPTIONS]:
        raise InputError(f"--set {taken[0]}: it has an option of its own, {_OPTIONS[taken[0]]}")
    given = {"C": parameters.C, "lam": parameters.lam, "kernel": parameters.kernel}
    given |= {switch: False for switch in ("offset", "half") if not getattr(parameters, switch)}
    given = {name: value for name, value in given.items() if value is not None}
    _require_use(given, names, found)
    given |= others
    built = (
        _build(each, _matched(each, given, total_weight) if name.lower() in BY_NAME else given)
        for name, each in zip(names, found, strict=True)
    )
    return [each.dual() if dual else each for each, dual in zip(built, duals, strict=True)]


def load_object(place: str) -> Any:
    """The object that FILE.py:NAME names. The file is run as Python, once."""
    file, _, name = place.rpartition(":")
    path = Path(file)
    if path.suffix != ".py" or not name:
        raise InputError(f"expected FILE.py:NAME, not {place!r}")
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    module = _load_module(path)
    if not hasattr(module, name):
        raise InputError(f"{file} defines nothing named {name!r}")
    return getattr(module, name)


def _load_module(path: Path) -> ModuleType:
    # Named for its path, so that no file can take the place of a real module.
    name = USER_MODULE_PREFIX + hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        sys.path.append(str(path.resolve().parent))  # for the file's own neighbours
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"{path} raised {type(error).__name__}: {error}") from error
    return sys.modules[name]


def _look_up(name: str) -> type[Formulation] | Formulation:
    if name.lower() in BY_NAME:
        return BY_NAME[name.lower()]
    if ":" not in name:
        choices = f"{', '.join(BY_NAME)}, or FILE.py:Name for your own"
        raise InputError(f"unknown formulation {name!r}; choose from {choices}")
    found = load_object(name)
    kind = _kind(found)
    if not issubclass(kind, Formulation) or isabstract(kind) or kind is Custom:
        raise InputError(f"{name} is no formulation: subclass qpsvm.Custom")
    return found


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, not {text!r}")
    for read in (int, number):
        with suppress(ValueError):
            return name, read(value)
    return name, {"true": True, "false": False}.get(value.lower(), value)


def _parameter_names(found: type[Formulation] | Formulation) -> list[str]:
    if not isinstance(found, type):
        return list(found.get_params())
    return [each.name for each in fields(found) if each.init]


def _require_use(given: Mapping[str, Any], names: Sequence[str], found: Sequence[Any]) -> None:
    """Refuse a setting that none of the formulations would heed."""
    heeded = {name for each in found for name in _parameter_names(each)}
    prices = given.keys() & {"C", "lam"}
    for name, each in zip(names, found, strict=True):
        own = {"C", "lam"} & set(_parameter_names(each))
        if name.lower() in BY_NAME and own and not own & prices:
            heeded |= {"C", "lam", "half"}  # its price is matched to the other one
    if given.get("C") == math.inf and {HardMargin, HardMarginDual} & set(map(_kind, found)):
        heeded.add("C")
    for name, option in _OPTIONS.items():
        if name in given and name not in heeded:
            if name in prices and prices & heeded:
                raise InputError("give -C or --lam, not both: λ is 1/(nC)")
            raise InputError(
                f"{option} has no effect on {' or '.join(names)}: leave it out, or see -f"
            )


def _kind(found: Any) -> Any:
    return found if isinstance(found, type) else type(found)


def _matched(found: Any, given: Mapping[str, Any], total_weight: float) -> dict[str, Any]:
    C, lam, half = given.get("C"), given.get("lam"), given.get("half", True)
    if not half and found not in STANDARD:
        raise InputError(f"{found.name} has only one convention: leave out --no-half")
    if C is None:
        C = 1.0 if lam is None else C_from_lam(lam, total_weight, half=half)
    SoftMargin(C)  # refuses a bad C with the reason, even if only λ is wanted
    if lam is None and "lam" in _parameter_names(found):
        lam = lam_from_C(C, total_weight, half=half)
    return {**given, "C": C, "lam": lam}


def _build(found: type[Formulation] | Formulation, given: Mapping[str, Any]) -> Formulation:
    settings = {name: given[name] for name in _parameter_names(found) if name in given}
    if not isinstance(found, type):
        return found.with_params(**settings)
    for each in fields(found):
        required = each.init and each.default is each.default_factory is MISSING
        if required and each.name not in settings:
            raise InputError(f"{found.name} needs a value for {each.name}: --set {each.name}=VALUE")
    return found(**settings)


def kernel_named(
    name: str, gamma: str | float | None, degree: int | None, coef0: float | None, nearest: bool
) -> Kernel | None:
    """Build a kernel. A setting that it does not have is refused, not ignored."""
    kernel: Any = as_kernel(name)
    with suppress(TypeError, ValueError):  # not given, or a word
        gamma = number(gamma)
    settings = {"gamma": gamma, "degree": degree, "coef0": coef0}
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given:
        if not hasattr(kernel, key):
            needs = "rbf or poly" if key == "gamma" else "poly"
            raise InputError(f"--{key} needs --kernel {needs}, but the kernel is {name}")
    kernel = replace(kernel, **given) if given else kernel
    if not nearest:
        return kernel
    if kernel is None or kernel.definite:
        raise InputError(
            f"--nearest-semidefinite has no effect: this {name} kernel is semidefinite"
        )
    if isinstance(kernel, Precomputed):
        return replace(kernel, nearest_semidefinite=True)
    return FunctionKernel(kernel, nearest_semidefinite=True)
