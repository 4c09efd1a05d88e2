"""The one message for an optional dependency that is not installed."""

import sys

from formulations.errors import InputError


def missing_extra(what: str, extra: str) -> InputError:
    """It names this very interpreter, whose environment the shell may not have activated."""
    command = f'{sys.executable} -m pip install "qpsvm[{extra}]"'
    return InputError(f"{what} is not installed: run {command}")
