"""Support vector machines as quadratic programs: solved exactly, and checked from the data."""

import lazy_loader

from qpsvm import _shadowing

_shadowing.require_our_formulations()

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
