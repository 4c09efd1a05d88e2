"""The type of each field of `model.json`. A field that is absent is missed where it is needed."""

from datetime import date, timedelta
from typing import Any

_NUMBER = (float, int)
_NULL = type(None)
_LABEL = (str, bytes, bool, date, timedelta, *_NUMBER)
_ANY_KEY = "*"

# A dict gives the types of an object's fields, a list that of its items, and a tuple a choice.
_CONDITION = {
    "name": str,
    "subject": str,
    "equation": str,
    "ok": bool,
    "residual": _NUMBER,
    "limit": _NUMBER,
} | {
    "worst_rows": [int],
    "worst": [int],
}
_REPORT = {
    **dict.fromkeys(("ok", "by_rounding"), bool),
    **dict.fromkeys(("gap", "tol", "absolute_gap", "theta_bound"), _NUMBER),
    **dict.fromkeys(("verdict", "rests_on"), str),
    "undecided": (str, _NULL),
    "conditions": {_ANY_KEY: _CONDITION},
    "details": [_CONDITION],
}
_SETTINGS = {
    **dict.fromkeys(("offset", "half", "pairwise", "nearest_semidefinite"), bool),
    _ANY_KEY: (_NULL, *_NUMBER),
}
_PART = {"name": str, "description": str, "offset": bool, "columns": int} | {
    "settings": (_SETTINGS, _NULL)
}
_SCHEMA = {
    **dict.fromkeys(("width", "label_place", "index_base"), (int, _NULL)),
    **dict.fromkeys(("header", "ignore_case"), (bool, _NULL)),
    **dict.fromkeys(("decimal", "missing"), (str, _NULL)),
    "serial_numbers": bool,
    "places": _NULL,
}
_SOLUTION = {
    **dict.fromkeys(("version", "rows"), int),
    **dict.fromkeys(("status", "solver", "message", "written_by"), str),
    **dict.fromkeys(("theta0", "seconds", "zero_one_risk", "hinge_risk"), _NUMBER),
    **dict.fromkeys(("theta_norm", "margin"), _NUMBER),
    **dict.fromkeys(("objective", "margin_bound"), (_NULL, *_NUMBER)),
    **{name: [str] for name in ("methods", "multipliers", "variables", "arrays")},
    **dict.fromkeys(("kkt", "raw_kkt"), (_REPORT, _NULL)),
    **dict.fromkeys(("kernel", "features"), (_PART, _NULL)),
    "formulation": _PART,
    "theta0_interval": ([_NUMBER], _NULL),
    "alpha_unique": (bool, _NULL),
    "rows_seen": (int, _NULL),
    "data": {
        "rows": int,
        "columns": int,
        "feature_names": ([str], _NULL),
        "label_name": (str, _NULL),
        "classes": {"negative": _LABEL, "positive": _LABEL, "against_rest": bool}
        | {"labels": [_LABEL], "multiclass": str, "balances_parts": bool},
        "schema": _SCHEMA,
    },
}
_HEADER = _SOLUTION | {"parts": [_SOLUTION]}


def require_types(value: Any, wanted: Any = _HEADER, place: str = "") -> None:
    for choice in wanted if isinstance(wanted, tuple) else [wanted]:
        if isinstance(choice, dict) and isinstance(value, dict):
            for key, each in value.items():
                require_types(each, choice.get(key, choice.get(_ANY_KEY, object)), f"{place}.{key}")
            return
        if isinstance(choice, list) and isinstance(value, list):
            for each in value:
                require_types(each, choice[0], place)
            return
        is_flag_for_number = choice is int and isinstance(value, bool)
        if isinstance(choice, type) and isinstance(value, choice) and not is_flag_for_number:
            return
    raise ValueError(f"{place[1:]} has the wrong type: {value!r:.60}")
