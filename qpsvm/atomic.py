"""Write a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from formulations.errors import InputError


def require_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `replacing` could not write, so that no work is spent on it first."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise OSError("it is a folder" if target.is_dir() else "it is not a regular file")
        if not target.parent.is_dir():
            raise OSError(f"there is no folder {Path(path).parent}")
        TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it takes the place of `path` on success."""
    require_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        scratch.touch()
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()
