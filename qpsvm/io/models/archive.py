"""The container: a ZIP file of `model.json` and .npy arrays, with a format name and a version."""

import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

import qpsvm
from formulations.errors import InputError
from qpsvm.atomic import replacing
from qpsvm.io.readers.source import reading
from qpsvm.limits import require_memory

FORMAT = "qpsvm-model"
VERSION = 3

type Header = Mapping[str, Any]
type Arrays = Mapping[str, NDArray[Any]]

_HEADER = "model.json"
_FOREIGN = "it is not a qpsvm model; one is made by --save or Solution.save"
_ZIP_SIGNATURE = b"PK\x03\x04"
# What JSON has no type for is written as {tag: text}.
_TAGS: dict[str, Callable[[str], Any]] = {
    "$float": float,
    "$bytes": bytes.fromhex,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
    "$seconds": lambda text: timedelta(seconds=float(text)),
}


def write_archive(path: str | os.PathLike[str], header: Header, arrays: Arrays) -> None:
    stamp = {"format": FORMAT, "version": VERSION, "written_by": f"qpsvm {qpsvm.__version__}"}
    described = json.dumps(_tagged({**stamp, **header}), indent=1)
    with (
        replacing(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
    ):
        archive.writestr(_HEADER, described)
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)


@contextmanager
def opened_archive(path: str | os.PathLike[str]) -> Iterator[tuple[Header, Arrays]]:
    """The contents. A missing or malformed part, here or in the block, is reported as damage."""
    with reading(os.fspath(path)), open(path, "rb") as stream:  # noqa: PTH123
        if stream.read(len(_ZIP_SIGNATURE)) != _ZIP_SIGNATURE:
            raise InputError(_FOREIGN)
        try:
            with zipfile.ZipFile(stream) as archive:
                contents = _contents(archive)
            yield contents
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each decompressor and parser has a type of its own
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"the model is damaged ({reason})") from None


def _contents(archive: zipfile.ZipFile) -> tuple[Header, Arrays]:
    if _HEADER not in archive.namelist():
        raise InputError(_FOREIGN)
    size = sum(each.file_size for each in archive.infolist())
    require_memory(size, "unpacking it", "open it on a larger machine")
    header = json.loads(archive.read(_HEADER), object_hook=_untagged)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(_FOREIGN)
    if header["version"] > VERSION:
        raise InputError(
            f"its format is version {header['version']}, and this qpsvm ({qpsvm.__version__}) "
            f"reads up to version {VERSION}: upgrade qpsvm"
        )
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                values = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # reaching the end is also what tests the checksum
                    raise ValueError(f"{name} is longer than its shape")
            arrays[name.removesuffix(".npy")] = values
    return header, arrays


def _tagged(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {key: _tagged(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    if isinstance(value, date):
        return {"$datetime" if isinstance(value, datetime) else "$date": value.isoformat()}
    if isinstance(value, timedelta):
        return {"$seconds": repr(value.total_seconds())}
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"cannot save {value!r}: a model holds numbers, text, bytes and dates, and this is a "
        f"{type(value).__name__}. Convert such labels to text first"
    )


def _untagged(fields: dict[str, Any]) -> Any:
    tag = next(iter(fields), "")
    return _TAGS[tag](fields[tag]) if tag in _TAGS else fields
