"""The one error that bad input raises."""

import math
from numbers import Real


class InputError(ValueError):
    """Input that cannot be used. It is a `ValueError`, and names the cause and the place."""


def require_positive(name: str, value: object, why: str = "", *, infinite: bool = False) -> None:
    """Refuse anything but a positive number, finite unless `infinite` allows otherwise."""
    if not isinstance(value, Real) or not float(value) > 0:
        shown = f"{float(value):g}" if isinstance(value, Real) else repr(value)
        raise InputError(f"{name} must be a positive number, not {shown}{why and ': '}{why}")
    if math.isinf(value) and not infinite:
        raise InputError(f"{name} must be finite")
