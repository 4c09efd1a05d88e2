"""`save` and `load`: which parts of a solution are kept, and under what names."""

import math
import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from formulations.base import Array
from formulations.errors import InputError
from qpsvm.core.report import Basis, Condition, Report
from qpsvm.core.solution import Solution, Status
from qpsvm.data.dataset import Dataset
from qpsvm.data.labels import Classes
from qpsvm.data.standardize import Standardizer
from qpsvm.io.models.archive import Arrays, Header, opened_archive, write_archive
from qpsvm.io.models.expansions import expansion_from, expansion_parts
from qpsvm.io.models.field_types import require_types
from qpsvm.io.models.maps import map_from, map_parts
from qpsvm.io.models.parts import numbers
from qpsvm.io.models.recipes import formulation_from, recipe_of
from qpsvm.io.models.schemas import schema_from
from qpsvm.text import printable

_AS_THEY_ARE = ("solver", "message", "seconds", "objective", "margin_bound")
_NAMED_ARRAYS = ("multipliers", "variables")
# What a solution works out from its training rows, which a model does not hold.
_FINDINGS = ("theta_norm", "margin", "zero_one_risk", "hinge_risk", "alpha_unique")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedData(Dataset):
    """All that describes the training data. X has its columns and none of its rows.

    A model of version 1 has no weights either.
    """

    rows_trained_on: int
    recorded_print: Array | None

    @property
    def fingerprint(self) -> Array | None:
        return self.recorded_print

    @property
    def is_as_given(self) -> bool:
        return True

    @property
    def n(self) -> int:
        return self.rows_trained_on


def save(solution: Solution, path: str | os.PathLike[str]) -> None:
    if solution.theta0 is None:
        raise InputError(f"there is no classifier to save ({solution.status}). {solution.message}")
    data, standardizer = solution.data.inputs, solution.data.inputs.standardizer
    header: dict[str, Any] = {
        "formulation": recipe_of(solution.formulation),
        "status": solution.status,
        **{name: getattr(solution, name) for name in (*_AS_THEY_ARE, *_FINDINGS)},
        "methods": solution.methods,
        "rows_seen": solution.rows_seen,
        "theta0": solution.theta0,
        "theta0_interval": solution.theta0_interval,
        "data": {
            "rows": data.n,
            "columns": data.d,
            "classes": vars(data.classes),
            "feature_names": data.feature_names,
            "label_name": data.label_name,
            "schema": {**vars(data.schema), "places": None},
        },
        "kkt": solution.kkt and solution.kkt.to_dict(),
        "raw_kkt": solution.raw_kkt and solution.raw_kkt.to_dict(),
        "kernel": None,
        "features": None,
    }
    arrays: dict[str, Any] = {
        "theta": solution.theta,
        "alpha": solution.alpha,
        "column_means": data.means,
        "weights": data.weights if len(data.weights) else None,
        "places": data.schema.places,
        "fingerprint": solution.data.fingerprint,
        "mean": standardizer and standardizer.mean,
        "scale": standardizer and standardizer.scale,
        # Steps compress to almost nothing, which the row numbers themselves do not.
        "row_steps": None if data.source_rows is None else np.diff(data.source_rows, prepend=0),
    }
    for group in _NAMED_ARRAYS:
        named = getattr(solution, group)
        header[group] = list(named)
        arrays |= {f"{group}_{i}": each for i, each in enumerate(named.values())}
    if solution.expansion is not None:
        header["kernel"], of_kernel = expansion_parts(solution.expansion)
        arrays |= of_kernel
    if solution.feature_map is not None:
        header["features"], of_map = map_parts(solution.feature_map, solution.data.d)
        arrays |= of_map
    present = {name: np.asarray(each) for name, each in arrays.items() if each is not None}
    header["arrays"] = list(present)
    write_archive(path, header, present)


def load(path: str | os.PathLike[str], *, kernel: Any = None, features: Any = None) -> Solution:
    """Open a model that `Solution.save` or `--save` wrote. No code in the file is ever run.

    It predicts exactly as the original did, and has its α and its check but not the training rows.
    If its kernel or feature map was a function of yours, pass that again.
    """
    with opened_archive(path) as (header, found):
        require_types(header)
        arrays = {name: found[name] for name in header["arrays"]}
        data = _data(header["data"], arrays)
        interval, theta0 = header["theta0_interval"], float(header["theta0"])
        if not math.isfinite(theta0):
            raise ValueError(f"theta0 is {theta0}")
        for keyword, given in (("kernel", kernel), ("features", features)):
            if given is not None and (header[keyword] or {}).get("name") != "function":
                raise InputError(f"{keyword}= is only for a model that was given a function there")
        if header["features"]:
            feature_map = map_from(header["features"], arrays, data, features)
            mapped = np.empty((0, header["features"]["columns"]))
            data = replace(
                data, X=mapped, feature_names=None, standardizer=None, feature_map=feature_map
            )
        expansion = expansion_from(header, arrays, data.d, kernel) if header["kernel"] else None
        named: dict[str, Any] = {
            group: {name: arrays[f"{group}_{i}"] for i, name in enumerate(header[group])}
            for group in _NAMED_ARRAYS
        }
        solution = Solution(
            formulation_from(header["formulation"], expansion.kernel if expansion else None),
            data,
            Status(header["status"]),
            **{name: header[name] for name in _AS_THEY_ARE},
            theta=None if expansion else numbers(arrays, "theta", data.d),
            expansion=expansion,
            theta0=theta0,
            theta0_interval=interval and (float(interval[0]), float(interval[1])),
            alpha=numbers(arrays, "alpha", data.n) if "alpha" in arrays else None,
            kkt=_report(header["kkt"]),
            raw_kkt=_report(header["raw_kkt"]),
            **named,
            methods=tuple(map(printable, header.get("methods", ()))),
            rows_seen=header.get("rows_seen") and int(header["rows_seen"]),
        )
        vars(solution).update({name: header[name] for name in _FINDINGS})
        return solution


def _data(described: Header, arrays: Arrays) -> Dataset:
    n, d, names = int(described["rows"]), int(described["columns"]), described["feature_names"]
    if names is not None and len(names) != d:
        raise ValueError(f"it has {len(names)} names for {d} columns")
    standardizer = source_rows = None
    if "scale" in arrays:
        standardizer = Standardizer(numbers(arrays, "mean", d), numbers(arrays, "scale", d))
    if "row_steps" in arrays:
        source_rows = np.cumsum(numbers(arrays, "row_steps", n), dtype=np.intp)
    return SavedData(
        np.empty((0, d)),
        np.empty(0),
        numbers(arrays, "weights", n) if "weights" in arrays else np.empty(0),
        Classes(**described["classes"]),
        feature_names=names and tuple(map(str, names)),
        standardizer=standardizer,
        source_rows=source_rows,
        label_name=described["label_name"],
        schema=schema_from(described, arrays),
        rows_trained_on=n,
        given_means=numbers(arrays, "column_means", d),
        recorded_print=numbers(arrays, "fingerprint", 2) if "fingerprint" in arrays else None,
    )


def _report(described: dict[str, Any] | None) -> Report | None:
    if described is None:
        return None
    conditions = list(described["conditions"].values())
    # In version 1, only a report with a condition for each constraint rested on a box.
    by_constraint = described.get("details", ())
    tol = described.get("tol", conditions[0]["limit"] if conditions else math.nan)
    details = [
        Condition(
            *(each["name"], each["residual"], each.get("limit", tol), each["ok"]),
            tuple(each["worst_rows" if "worst_rows" in each else "worst"]),
            each.get("subject", ""),
            each.get("equation", ""),
        )
        for each in by_constraint or conditions
    ]
    figures = ("gap", "absolute_gap", "theta_bound", "by_rounding", "undecided")
    return Report(
        described["ok"],
        tol,
        measure=partial(tuple, details),
        rests_on=Basis(described.get("rests_on", Basis.BOX if by_constraint else Basis.PROOF)),
        wording=described["verdict"],
        **{name: described[name] for name in figures if name in described},
    )
