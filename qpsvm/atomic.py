"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from formulations.errors import InputError

_unfinished: set[Path] = set()


def require_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `replacing` could not write, so that no work is spent on it first."""
    target = Path(os.path.realpath(path))
    try:
        if not target.parent.is_dir():
            raise OSError(f"there is no folder {Path(path).parent}")
        with suppress(FileNotFoundError):
            mode = target.stat().st_mode
            if not target.is_file():
                raise OSError("it is a folder" if target.is_dir() else "it is not a regular file")
            # Its mode counts too, since the system lets root write anything.
            if not (os.access(target, os.W_OK) and mode & 0o222):
                raise OSError("it is read-only")
        TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it takes the place of `path` on success."""
    require_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid4().hex}{target.suffix}")
    _unfinished.add(scratch)
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)
        _unfinished.discard(scratch)


def discard_unfinished() -> None:
    """Remove the scratch files of writes in progress, before an exit that runs no clean-up."""
    for scratch in list(_unfinished):
        with suppress(OSError):
            scratch.unlink()
