"""The hardware and library versions behind a measurement."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGES = (
    "qpsvm", "numpy", "scipy", "numba", "cvxpy", "clarabel", "osqp", "piqp", "scs", "highspy",
    "pyscipopt", "scikit-learn", "rehline", "qpsolvers",
)  # fmt: skip


@dataclass(frozen=True)
class Machine:
    host: str
    hardware: str
    versions: str


@cache
def this_machine() -> Machine:
    import psutil

    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    hardware = f"{_processor()}, {os.cpu_count()} logical cores, {memory:.0f} GiB, {system}"
    installed = (f"{name} {version(name)}" for name in _PACKAGES if version(name))
    return Machine(
        platform.node(), hardware, ", ".join([f"Python {platform.python_version()}", *installed])
    )


@cache
def version(package: str) -> str:
    """Empty if the package is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or "unnamed processor"
