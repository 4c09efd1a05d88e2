"""Connect to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from formulations.errors import InputError
from qpsvm.extras import missing_extra

_CONNECT_SECONDS = 10


def connect(address: str, as_default: bool) -> Any:
    """A client of a scheduler that has workers."""
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("Dask, which a scheduler needs,", "dask") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=as_default)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=3 * _CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(f"the Dask scheduler at {address} has no workers") from None
    return client


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Within this block, Dask's work goes to that scheduler."""
    with connect(address, as_default=True):
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise InputError(
                "every Dask worker that took one of the chunks was lost, most likely for lack of "
                "memory: give the workers more, or write smaller row groups"
            ) from None
