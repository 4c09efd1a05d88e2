"""The compiled loops that kernels use."""

from importlib import import_module

from qpsvm import jit


def _exercise() -> None:
    # Their signatures are declared, so importing them compiles them.
    import_module("qpsvm.data.gram_loops")
    import_module("qpsvm.solvers.kernel.pairs")


KERNEL_LOOPS = jit.Loops("kernel", _exercise)
