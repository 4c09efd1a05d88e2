"""Digests that say whether a stored row measured the same thing, and packing for the workers."""

import hashlib
import inspect
import sys
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.catalog import USER_MODULE_PREFIX
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import is_sparse


def digest(*parts: object) -> str:
    """Of arrays by their contents, and of anything else by its repr."""
    running = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            running.update(f"{part.dtype}{part.shape}".encode())
            running.update(np.ascontiguousarray(part).data)
        else:
            running.update(f"{part!r};".encode())
    return running.hexdigest()[:20]


def data_digest(data: Dataset) -> str:
    X = data.X
    matrix = (X.shape, X.data, X.indices, X.indptr) if is_sparse(X) else (X,)
    return digest(
        *matrix, data.y, data.weights, *(code_digest(each) for each in data.extra.items())
    )


def code_digest(thing: Any, within: tuple[int, ...] = ()) -> str:
    """Of a user's function or formulation: its code, its settings, and its own file's helpers.

    Unlike a repr or a pickle, it is the same from one run to the next.
    """
    if thing is None or isinstance(thing, Number | str | bytes):
        return digest(thing)
    if isinstance(thing, np.ndarray) and thing.dtype.kind in "biufU":
        return digest(thing)
    if id(thing) in within:
        return ""
    return digest(*(code_digest(part, (*within, id(thing))) for part in _parts(thing)))


def pack(thing: object, what: str) -> bytes:
    """For another process. Lambdas, local functions and a notebook's classes go by value."""
    import cloudpickle

    # A file named on the command line is a module that no other process could import.
    for name, module in list(sys.modules.items()):
        if name.startswith(USER_MODULE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception as error:  # whatever the user's object raises on being pickled
        raise InputError(f"{what} cannot be sent to a worker process: {error}") from error


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, tuple | list):
        return list(thing)
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if is_sparse(thing):
        return [*thing.tocoo().coords, thing.tocoo().data]
    if hasattr(thing, "to_numpy") and not inspect.isclass(thing):
        return [thing.to_numpy()]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, FunctionType):
        return _parts_of_function(thing)
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if inspect.isclass(thing):
        own = (base for base in thing.__mro__ if not base.__module__.startswith("formulations."))
        methods = (each for base in own for each in vars(base).values())  # ours go by name
        return [thing.__name__, *(each.__code__ for each in methods if inspect.isfunction(each))]
    if wrapped := getattr(thing, "__dict__", {}).get("__wrapped__"):
        return [wrapped]
    if isinstance(thing, Formulation):
        settings = dict(vars(thing))
        kernel = settings.pop(
            "kernel"
        )  # last, and only where it always was, so that stored rows match
        has_kernel = kernel is not None or thing.is_dual or thing.problem_kind == "baseline"
        return [type(thing), settings | ({"kernel": kernel} if has_kernel else {})]
    if is_dataclass(thing) or callable(thing):
        return [type(thing), getattr(thing, "__dict__", None)]
    return [type(thing).__name__]


def _parts_of_function(function: FunctionType) -> list[Any]:
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    own = [
        each
        for each in named
        if not callable(each) or getattr(each, "__module__", None) == function.__module__
    ]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, captured, own]
