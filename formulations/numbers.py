"""Numbers as people write them: 1/3 as well as 0.25."""

from fractions import Fraction
from typing import Any, Self


class Quotient(float):
    """A float that remembers the fraction that it was given as, and prints as that."""

    fraction: Fraction

    def __new__(cls, fraction: Fraction) -> Self:
        number = super().__new__(cls, fraction)
        number.fraction = fraction
        return number

    def __getnewargs__(self) -> tuple[Any]:
        return (self.fraction,)

    def __neg__(self) -> Self:
        return type(self)(-self.fraction)

    def __repr__(self) -> str:
        return str(self.fraction)


def number(given: Any) -> float:
    """A float from a number or its text, which may be a fraction. Raises as `float` does."""
    if isinstance(given, Quotient):
        return given
    try:
        if isinstance(given, str) and "/" in given:
            given = Fraction(given.replace(" ", ""))
        return Quotient(given) if isinstance(given, Fraction) else float(given)
    except (ZeroDivisionError, OverflowError):
        raise ValueError(f"{given} is no finite number") from None


def as_printed(value: Any) -> Fraction:
    """The decimal that it prints as, or the fraction that it was given as."""
    return Fraction(str(value))
