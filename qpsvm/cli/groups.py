"""Let commands share options: a parameter that is a dataclass becomes one option per field."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    declared = signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in declared.items() if is_dataclass(each.annotation)
    }
    flat = []
    for name, each in declared.items():
        members = (
            signature(groups[name], eval_str=True).parameters if name in groups else {name: each}
        )
        flat += [member.replace(kind=Parameter.KEYWORD_ONLY) for member in members.values()]

    @wraps(command)
    def expanded(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
        command(**values)

    expanded.__signature__ = signature(command).replace(parameters=flat)  # type: ignore[attr-defined]
    expanded.__annotations__ = {each.name: each.annotation for each in flat}
    return expanded
