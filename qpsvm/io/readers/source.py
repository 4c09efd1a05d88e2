"""Open a file as text, and turn whatever goes wrong with it into one clear message."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from formulations.errors import InputError

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_FORMATS = {".ods", ".feather", ".npy", ".h5", ".json", ".pkl", ".pickle"}
_OTHER_FORMATS |= {".zip", ".zst", ".tar", ".tgz"}
# Not a spreadsheet's #DIV/0! or #N/A, and not a row numbered #12, or a column headed #.
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A|\d+([,;\t|]|$)|[,;|])")
_HEAD_LINES = 200
_FEWEST_HEAD_LINES = 8
_HEAD_CHARACTERS = 100_000


@contextmanager
def reading(source: str | Path) -> Iterator[None]:
    """Put the file's name before every complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{source}: it is not {getattr(error, 'encoding', 'such')} text; name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{source}: it cannot be read ({reason})") from None
    except MemoryError:
        raise InputError(f"{source}: it does not fit in memory; use fewer rows") from None


@contextmanager
def damage_in(kind: str) -> Iterator[None]:
    """Report a library's failure on a file, which may be an exception of any type."""
    try:
        yield
    except (InputError, ImportError, MemoryError, UnicodeError):
        raise
    except Exception as error:
        raise InputError(f"it is damaged, or is not {kind} ({error})") from None


def text_codec(encoding: str) -> str:
    """The codec for `--encoding`. That for UTF-8 passes over a byte-order mark."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding!r} is not a known text encoding") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def open_text(path: Path, encoding: str) -> IO[str]:
    opener = COMPRESSED.get(path.suffix.lower(), open)
    return opener(path, "rt", encoding=text_codec(encoding), newline="")


def read_head(path: Path, encoding: str) -> list[str]:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path.suffix} files are not read; save it as CSV, LIBSVM or .npz")
    with open_text(path, encoding) as stream:
        return head_of(stream)


def head_of(stream: Iterable[str]) -> list[str]:
    """The first lines: enough to tell the format and the layout."""
    lines: list[str] = []
    filled = size = 0
    for line in stream:
        if "\0" in line:
            raise InputError("it holds NUL bytes: it is binary, or needs --encoding utf-16")
        lines.append(line)
        filled += bool(line.strip()) and not is_comment(line)
        size += len(line)
        if filled >= (_HEAD_LINES if size < _HEAD_CHARACTERS else _FEWEST_HEAD_LINES):
            break
    if not any(line.strip() for line in lines):
        raise InputError("it is empty")
    return lines


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))
