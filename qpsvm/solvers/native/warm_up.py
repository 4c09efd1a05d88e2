"""Load every compiled loop ahead of need."""

from qpsvm.solvers.native.homotopy import PATH_LOOPS
from qpsvm.solvers.native.kernel.loops import KERNEL_LOOPS
from qpsvm.solvers.native.loops import LINEAR_LOOPS


def warm_up() -> None:
    """Load the compiled loops now, compiling them if this is the first time ever."""
    for loops in (*LINEAR_LOOPS.values(), KERNEL_LOOPS, PATH_LOOPS):
        loops.load()
