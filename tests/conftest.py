import math

import pytest
from hypothesis import settings

import qpsvm
from qpsvm import jit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def numpy_only(monkeypatch):
    """The native solver as a new process meets it, with no compiled loops."""
    monkeypatch.setattr(jit, "loaded", set())
    monkeypatch.setattr(jit, "_WORTH_LOADING", math.inf)
    monkeypatch.setattr(jit, "_WORTH_COMPILING", math.inf)


@pytest.fixture
def compiled():
    qpsvm.warm_up()


@pytest.fixture(params=["numpy_only", "compiled"])
def either_loops(request):
    request.getfixturevalue(request.param)
