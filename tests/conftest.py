"""Finds the build, and runs tests on the GPU where there is one.

STREAMPOL_BUILD_DIR names the build (default: build/). Without a package there, the installed one is tested.
"""

import ctypes
import functools
import importlib
import os
import sys
from pathlib import Path

import pytest

# Streams that share a hardware queue run in turn, which hides races; the default is 8 queues.
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")  # for shard_map

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("support")
PACKAGE_PARENT = importlib.import_module("support.build").PACKAGE_PARENT
if (PACKAGE_PARENT / "streampol").is_dir():
    sys.path.insert(0, str(PACKAGE_PARENT))


@functools.cache
def has_gpu():
    """Asks the driver, not streampol: a library that fails to find the GPU must fail, not skip."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and is skipped without one")
    config.addinivalue_line("markers", "huge: reads more than 2^32 items, which takes seconds on the host")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Compiled ops go to a folder of this run's, never to the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STREAMPOL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def explicit():
    """ordering = "explicit", for tests of waits that the default would supply anyway."""
    streampol = importlib.import_module("streampol")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STREAMPOL_ORDERING", "explicit")
        streampol.load_config(os.devnull)
        yield
    streampol.load_config(os.devnull)


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request):
    """The array library: NumPy for the host back end, CuPy for the CUDA one."""
    return pytest.importorskip(request.param)


@pytest.fixture
def gpu():
    """The module `support.gpu`, warmed up. The GPU is idle before and after the test."""
    helpers = pytest.importorskip("support.gpu")
    helpers.warm_up()
    helpers.synchronize()
    yield helpers
    helpers.synchronize()


@pytest.fixture(params=["Cupy", "Torch"])
def library(request, gpu):
    """A class of support/frameworks.py, with its kernels loaded."""
    chosen = getattr(pytest.importorskip("support.frameworks"), request.param)
    x = chosen.add(chosen.full(1), 1)
    assert (
        float(x.min())
        == float(x.max())
        == float(importlib.import_module("streampol").reduce(x)) / len(x)
        == 2
    )
    return chosen
