"""The result of a solve on rows in chunks."""

from dataclasses import dataclass
from typing import Any, NoReturn

from formulations.base import OrNone
from formulations.errors import InputError
from qpsvm.core.solution import Solution
from qpsvm.data.chunks import NOT_IN_CHUNKS, is_chunked


@dataclass(frozen=True, eq=False, repr=False)
class ChunkedSolution(Solution):
    """Whatever has a value for each row is a Dask array, and computing it takes a pass."""

    row_numbers: OrNone = None
    row_signs: OrNone = None

    @property
    def signs(self) -> Any:
        return self.row_signs

    @property
    def support(self) -> Any:
        return None if self.alpha is None else self.row_numbers[self.alpha != 0]

    def exact(self) -> NoReturn:
        raise InputError(NOT_IN_CHUNKS)

    def to_dict(self) -> dict[str, Any]:
        found = {k: None if is_chunked(each) else each for k, each in super().to_dict().items()}
        if self.witness is not None:
            found["witness"] = dict(zip(("rows", "weights"), self.witness_rows, strict=True))
        return found | {"support_count": self.support_count}

    def _training_margins(self, verb: str) -> NoReturn:
        raise InputError(NOT_IN_CHUNKS)
