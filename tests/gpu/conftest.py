import pytest
import streampol as sp


@pytest.fixture(params=["Cupy", "Torch"])
def library(request, gpu):
    """A class of support/frameworks.py, with its kernels loaded."""
    chosen = getattr(pytest.importorskip("support.frameworks"), request.param)
    x = chosen.add(chosen.full(1), 1)
    assert float(x.min()) == float(x.max()) == float(sp.reduce(x)) / len(x) == 2
    return chosen
