"""Solve on Dask data that is made as it is read, for docs/performance.md. It takes ten minutes.

Each case runs in a process of its own, so that its peak memory is its own.
"""

import resource
import subprocess
import sys
from time import perf_counter
from typing import Any

import numpy as np
from sections import linked_table, write_section

import qpsvm

COLUMNS, CHUNK_ROWS = 20, 250_000
CAP = 4 * 10**9  # bytes of data that a process may allocate
CASES = {
    "overlapping": 20_000_000,
    "sorted by class": 20_000_000,
    "one row in 10,000 is +1": 20_000_000,
    "a rare class that overlaps, so θ = 0": 20_000_000,
    "few distinct rows": 20_000_000,
    "squared hinge": 20_000_000,
    "L1 penalty": 20_000_000,
    "overlapping, under a 4 GB cap": 200_000_000,
}
FORMULATIONS = {"squared hinge": qpsvm.SquaredHinge(), "L1 penalty": qpsvm.L1SVM()}
reads: list[int] = []


def chunk(case: str, place: int, count: int) -> Any:
    """Its rows, with the label as a last column."""
    reads.append(place)
    random = np.random.default_rng(place)
    share, apart = {"one": (1e-4, 3.0), "a r": (1e-2, 0.25)}.get(case[:3], (0.5, 1.0))
    table = random.standard_normal((CHUNK_ROWS, COLUMNS + 1))
    table[:, -1] = np.where(random.random(CHUNK_ROWS) < share, 1, -1)
    if case == "sorted by class":
        table[:, -1] = 1 if 2 * place < count else -1
    table[:, :-1] += table[:, -1:] * apart / COLUMNS**0.5
    if case == "few distinct rows":
        table[:, :-1] = np.tile(table[:, :10] > 0, 2)
    return table


def measure(case: str) -> str:
    import dask
    import dask.array as da

    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    count, shape = CASES[case] // CHUNK_ROWS, (CHUNK_ROWS, COLUMNS + 1)
    pieces = (dask.delayed(chunk)(case, place, count) for place in range(count))
    table = da.concatenate([da.from_delayed(each, shape, float) for each in pieces])
    began = perf_counter()
    found = qpsvm.solve(FORMULATIONS.get(case, qpsvm.SoftMargin()), table[:, :-1], table[:, -1])
    seconds, passes = perf_counter() - began, len(reads) / count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    began = perf_counter()
    table[:, 0].sum().compute()
    making = passes * (perf_counter() - began)
    cells = (found.status, f"{passes:g}", f"{seconds:.0f}", f"{making:.0f}", f"{peak:.2f}")
    return "\t".join((case, f"{CASES[case]:,} × {COLUMNS}", *cells))


def section() -> str:
    runs = (subprocess.check_output([sys.executable, __file__, case], text=True) for case in CASES)
    rows = [each.strip().split("\t") for each in runs]
    header = ["Data", "Size", "Status", "Passes", "Seconds", "Of which making the rows", "Peak GB"]
    first, last = rows[0], rows[-1]
    return (
        f"On {first[1]} the soft margin is verified in {first[3]} passes, {first[4]} s and "
        f"{first[6]} GB. On {last[1]} it takes {last[3]} passes, {last[4]} s and {last[6]} GB "
        f"({linked_table('chunked', header, rows)})."
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        print(measure(sys.argv[1]))
    else:
        write_section("chunked", section())
