"""`save` and `load`: which parts of a solution are kept, and under what names."""

import math
import os
from collections import defaultdict
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from formulations.errors import InputError
from qpsvm.core.multiclass import MulticlassSolution
from qpsvm.core.report import Basis, Condition, Report
from qpsvm.core.solution import Solution, Status
from qpsvm.data.chunks import is_chunked
from qpsvm.data.dataset import Dataset, DataWithoutRows, OrSeveral
from qpsvm.data.labels import Classes, SeveralClasses
from qpsvm.data.standardize import Standardizer
from qpsvm.io.models.archive import Arrays, Header, opened_archive, write_archive
from qpsvm.io.models.expansions import expansion_from, expansion_parts
from qpsvm.io.models.field_types import require_types
from qpsvm.io.models.maps import map_from, map_parts
from qpsvm.io.models.parts import matrix, matrix_parts, numbers
from qpsvm.io.models.recipes import formulation_from, recipe_of
from qpsvm.io.models.schemas import schema_from
from qpsvm.kernels.rows import Expansion
from qpsvm.text import printable

type Contents = tuple[dict[str, Any], dict[str, Any]]  # fields of the header, and arrays

_AS_THEY_ARE = ("solver", "message", "seconds", "objective", "margin_bound")
_NAMED_ARRAYS = ("multipliers", "variables")
# What a solution works out from its training rows, which a model does not hold.
_FINDINGS = ("theta_norm", "margin", "zero_one_risk", "hinge_risk", "alpha_unique")


def save(classifier: Any, path: str | os.PathLike[str]) -> None:
    if not classifier.has_classifier:
        raise InputError(
            f"there is no classifier to save ({classifier.status}). {classifier.message}"
        )
    header, arrays = _of_columns(classifier.data)
    header["formulation"] = recipe_of(classifier.formulation)
    own_header, own_arrays = (_of_parts if classifier.data.has_parts else _of_solution)(classifier)
    arrays |= own_arrays | _of_rows(classifier.data)
    present = {name: np.asarray(each) for name, each in arrays.items() if each is not None}
    write_archive(path, header | own_header | {"arrays": list(present)}, present)


def _of_columns(mapped: Dataset) -> Contents:
    data, standardizer = mapped.inputs, mapped.inputs.standardizer
    described = {
        "rows": data.n,
        "columns": data.d,
        "classes": asdict(data.classes),
        "feature_names": data.feature_names,
        "label_name": data.label_name,
        "schema": {**vars(data.schema), "places": None},
    }
    arrays = {
        "column_means": data.means,
        "places": data.schema.places,
        "mean": standardizer and standardizer.mean,
        "scale": standardizer and standardizer.scale,
    }
    features, of_map = map_parts(mapped.feature_map, mapped.d) if mapped.feature_map else (None, {})
    return {"data": described, "features": features}, {**arrays, **of_map}


def _of_rows(data: Dataset) -> dict[str, Any]:
    return {
        "weights": data.weights if len(data.weights) else None,
        "fingerprint": data.fingerprint,
        # Steps compress to almost nothing, which the row numbers themselves do not.
        "row_steps": None if data.source_rows is None else np.diff(data.source_rows, prepend=0),
    }


def _of_solution(solution: Solution) -> Contents:
    header: dict[str, Any] = {
        name: getattr(solution, name)
        for name in (*_AS_THEY_ARE, *_FINDINGS, "status", "methods", "theta0", "theta0_interval")
    }
    header["rows_seen"], header["kernel"] = solution.rows_seen, None
    for name in ("kkt", "raw_kkt"):
        header[name] = getattr(solution, name) and getattr(solution, name).to_dict()
    alpha = None if is_chunked(solution.alpha) else solution.alpha
    arrays: dict[str, Any] = {"theta": solution.theta, "alpha": alpha}
    for group in _NAMED_ARRAYS:
        named = getattr(solution, group)
        header[group] = list(named)
        arrays |= {f"{group}_{i}": each for i, each in enumerate(named.values())}
    if solution.expansion is not None:
        header["kernel"], of_kernel = expansion_parts(solution.expansion)
        arrays |= of_kernel
    return header, arrays


def _of_parts(several: MulticlassSolution) -> Contents:
    """A support vector is kept once, however many parts it serves."""
    headers: list[Header] = []
    arrays: dict[str, Any] = {}
    for place, part in enumerate(several.parts.values()):
        header, own = _of_solution(part)
        headers.append(header | {"rows": part.data.n})
        own = {name: each for name, each in own.items() if not name.startswith("vectors")}
        arrays |= {f"{place}/{name}": each for name, each in (own | _of_rows(part.data)).items()}
    expansions: list[Any] = [each.expansion for each in several.parts.values()]
    if expansions[0] is not None and expansions[0].vectors is not None:
        joined = Expansion.joined(expansions)
        arrays |= {"support": joined.rows, **matrix_parts("vectors", joined.vectors)}
    findings = {"seconds": several.seconds, "zero_one_risk": several.zero_one_risk}
    return {"parts": headers, **{k: v for k, v in findings.items() if v is not None}}, arrays


def load(
    path: str | os.PathLike[str], *, kernel: Any = None, features: Any = None
) -> Solution | OrSeveral:
    """Open a model that `save` or `--save` wrote. No code in the file is ever run.

    It predicts exactly as the original did, and has its α and its check but not the training rows.
    If its kernel or feature map was a function of yours, pass that again.
    """
    with opened_archive(path) as (header, found):
        require_types(header)
        arrays = {name: found[name] for name in header["arrays"]}
        made_with = {
            "kernel": header.get("parts", [header])[0]["kernel"],
            "features": header["features"],
        }
        for keyword, given in (("kernel", kernel), ("features", features)):
            if given is not None and (made_with[keyword] or {}).get("name") != "function":
                raise InputError(f"{keyword}= is only for a model that was given a function there")
        data = _data(header["data"], arrays)
        if header["features"]:
            feature_map = map_from(header["features"], arrays, data, features)
            mapped = np.empty((0, header["features"]["columns"]))
            data = replace(
                data, X=mapped, feature_names=None, standardizer=None, feature_map=feature_map
            )
        return (_parts if data.has_parts else _solution)(header, arrays, data, kernel)


def _parts(header: Header, arrays: Arrays, data: Dataset, kernel: Any) -> MulticlassSolution:
    by_part: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, values in arrays.items():
        folder, _, own_name = name.rpartition("/")
        by_part[folder][own_name] = values
    vectors = None
    if "support" in arrays:
        vectors = matrix(arrays, "vectors", len(arrays["support"]), data.d)
    parts = {}
    for place, (name, part) in enumerate(data.several.parts.items()):
        described, own = header["parts"][place], by_part[str(place)]
        if vectors is not None:
            own |= matrix_parts("vectors", vectors[arrays["support"].searchsorted(own["support"])])
        rows = replace(data, classes=data.several.of_part(part), **_rows(described["rows"], own))
        parts[name] = _solution({**header, **described}, own, rows, kernel)
    found = MulticlassSolution(parts[name].formulation, data, parts, header["seconds"])
    vars(found)["zero_one_risk"] = header.get("zero_one_risk")
    return found


def _solution(header: Header, arrays: Arrays, data: Dataset, kernel: Any) -> Solution:
    interval, theta0 = header["theta0_interval"], float(header["theta0"])
    if not math.isfinite(theta0):
        raise ValueError(f"theta0 is {theta0}")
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
    d, names, classes = int(described["columns"]), described["feature_names"], described["classes"]
    if names is not None and len(names) != d:
        raise ValueError(f"it has {len(names)} names for {d} columns")
    standardizer = None
    if "scale" in arrays:
        standardizer = Standardizer(numbers(arrays, "mean", d), numbers(arrays, "scale", d))
    return DataWithoutRows(
        X=np.empty((0, d)),
        y=np.empty(0),
        classes=SeveralClasses(**classes | {"labels": tuple(classes["labels"])})
        if "labels" in classes
        else Classes(**classes),
        feature_names=names and tuple(map(str, names)),
        standardizer=standardizer,
        label_name=described["label_name"],
        schema=schema_from(described, arrays),
        given_means=numbers(arrays, "column_means", d),
        **_rows(described["rows"], arrays),
    )


def _rows(n: int, arrays: Arrays) -> dict[str, Any]:
    """A model of version 1, or one from Dask, has no weights."""
    steps = numbers(arrays, "row_steps", n) if "row_steps" in arrays else None
    return {
        "rows_trained_on": n,
        "weights": numbers(arrays, "weights", n) if "weights" in arrays else np.empty(0),
        "source_rows": None if steps is None else np.cumsum(steps, dtype=np.intp),
        "recorded_print": numbers(arrays, "fingerprint", 2) if "fingerprint" in arrays else None,
    }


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
