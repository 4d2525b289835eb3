"""Host operands of a GPU input, wrappers of GPU arrays, and `torch.Stream`."""

import numpy as np
import pytest
import streampol as sp

from support.producers import InterfaceArray

pytestmark = pytest.mark.gpu
need = pytest.importorskip
ITEMS = np.array([1, 2, 4, 8], "f4")


@pytest.fixture(params=["cupy", "torch", "interface", "numba", "jax"])
def x(request, gpu):
    if request.param == "torch":
        return need("torch").tensor(ITEMS, device="cuda")
    if request.param == "numba":
        return need("numba.cuda").to_device(ITEMS)
    if request.param == "jax":
        return need("jax").numpy.asarray(ITEMS)
    items = gpu.array(ITEMS)
    return items if request.param == "cupy" else InterfaceArray(items.data.ptr, items)


def read(result):
    need("cupy").cuda.runtime.deviceSynchronize()
    return (result.copy_to_host() if hasattr(result, "copy_to_host") else result).tolist()


def test_host_operands(x):
    assert read(sp.reduce(x, keys=[1, 0, 1, 0])) == [10, 5]
    assert read(sp.reduce(x, keys=np.array([0, 1, 0, 1], "i1")[::-1], num_keys=3)) == [10, 5, 0]
    assert read(sp.reduce(x, keys=ITEMS > 1)) == [1, 14]
    assert read(sp.reduce(x, keys=np.ma.array([0, 0, 0, 1], mask=[0, 1, 0, 0]))) == [5, 8]
    assert read(sp.reduce(x, keys=sp.Groups.from_ids([70, -3, 70, 70]))) == [2, 13]
    assert read(sp.reduce(x, offsets=range(0, 5, 2), index=[3, 3, 0, 1], where=ITEMS != 4)) == [16, 2]
    assert read(sp.dot(x, np.ma.masked_greater(ITEMS, 2))) == 5


def test_bool_keys_on_the_gpu(gpu):
    x = gpu.array(ITEMS)
    assert read(sp.reduce(x, keys=x > 1, num_keys=2)) == [1, 14]
    assert read(sp.Groups.from_ids(x > 1).counts) == [1, 3]


def test_a_plan_and_an_accumulator_copy_the_keys_anew(gpu):
    x, out, keys, total = gpu.array(ITEMS), gpu.array([0, 0]), np.zeros(4, "i8"), sp.Accumulator(3)
    plan = sp.prepare(x, out, keys=keys)
    keys[3] = 1
    plan()
    total.add(x, keys=keys)
    assert (read(out), total.result().tolist()) == ([7, 8], [7, 8, 0])


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("held", ["the call's", "the current"])
def test_keys_are_copied_on_the_calls_stream(gpu, library, held):
    """On the current stream it would come too late. It must not wait for the GPU, or read the keys later."""
    module = need(library)
    x = gpu.array(ITEMS) if library == "cupy" else module.tensor(ITEMS, device="cuda")
    current, named = (gpu.side_stream() if library == "cupy" else module.cuda.Stream() for _ in range(2))
    keys = np.zeros(4, "i8")
    with current if library == "cupy" else module.cuda.stream(current):
        for each in (current, named):  # It loads the kernels, and leaves zeros in the memory that is reused.
            sp.reduce(x, keys=keys, num_keys=2, stream=each)
        gpu.synchronize()
        keys[2:] = 1
        with gpu.held(named if held == "the call's" else current):
            sums = sp.reduce(x, keys=keys, num_keys=2, stream=named)
            keys[:] = 0
            if held == "the current":
                named.synchronize()
    assert read(sums) == [3, 12]


def test_a_lazy_view_is_resolved_on_the_calls_stream(gpu):
    torch = need("torch")
    z, named = torch.zeros(4, dtype=torch.complex64, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(named):
        z.fill_(0)
    sp.reduce(z.conj(), stream=named)
    z.conj().clone()
    gpu.synchronize()
    with gpu.held(named):
        with torch.cuda.stream(named):
            z.fill_(1j)
        total = sp.reduce(z.conj(), stream=named)
        torch.cuda.current_stream().synchronize()
    assert read(total) == -4j


def test_a_capture_refuses_host_keys(gpu):
    x, out = gpu.array(ITEMS), gpu.array([0])

    def call():
        with pytest.raises(ValueError, match="cannot capture the copy of keys"):
            sp.reduce_into(x, out, keys=[0, 0, 0, 0])

    gpu.capture(gpu.side_stream(), call)


def test_a_wrapper_runs_on_the_current_stream_of_its_arrays_library(gpu):
    xarray, x, stream = need("xarray"), gpu.array(ITEMS), gpu.side_stream()
    keys = xarray.DataArray(gpu.array([0, 1, 1, 1], "i8"))
    with stream:
        sp.reduce(xarray.DataArray(x), keys=keys, num_keys=2)
        gpu.synchronize()
        with gpu.held(stream):
            gpu.fill(stream, x, 3)
            sums = sp.reduce(xarray.DataArray(x), keys=keys, num_keys=2)
    assert type(sums) is type(x) and read(sums) == [3, 9]


def test_torch_stream(gpu):
    torch = need("torch")
    x, stream = gpu.array(ITEMS), torch.Stream("cuda")
    with stream:
        same = torch.cuda.current_stream()
    assert sp.as_stream(stream).handle == same.cuda_stream != 0
    sp.reduce(x, stream=stream)
    gpu.synchronize()
    with gpu.held(same):
        gpu.fill(same, x, 3)
        total = sp.reduce(x, stream=stream)
    assert read(total) == 12
    with sp.scope(stream):
        assert torch.cuda.current_stream().cuda_stream == same.cuda_stream
