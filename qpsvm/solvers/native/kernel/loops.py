"""The compiled loops that kernels use."""

from importlib import import_module

from qpsvm import jit


def _exercise() -> None:
    # Their signatures are declared, so importing them compiles them.
    import_module("qpsvm.kernels.gram_loops")
    import_module("qpsvm.solvers.native.kernel.pairs")


KERNEL_LOOPS = jit.Loops("kernel", _exercise)
