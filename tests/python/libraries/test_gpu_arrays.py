"""Real arrays and streams of CuPy, PyTorch, Numba, JAX and cuda.core."""

import numpy as np
import pytest
import streampol as sp

from support.arrays import BFLOAT16, DTYPES
from support.producers import StreamHandle
from support.reference import check
from support.samples import sample

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def numba_cuda():
    return pytest.importorskip("numba.cuda")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture
def core_device():
    device = pytest.importorskip("cuda.core").Device()
    device.set_current()
    return device


@pytest.fixture(params=["cupy", "torch", "numba", "cuda.core", "streampol"])
def foreign_stream(request):
    return {
        "cupy": lambda: cupy.cuda.Stream(non_blocking=True),
        "torch": lambda: request.getfixturevalue("torch").cuda.Stream(),
        "numba": lambda: request.getfixturevalue("numba_cuda").stream(),
        "cuda.core": lambda: request.getfixturevalue("core_device").create_stream(),
        "streampol": lambda: sp.Stream("cuda"),
    }[request.param]()


def test_any_librarys_stream(gpu, foreign_stream):
    x, out = gpu.array(np.zeros(1024)), gpu.array([-1])
    handle = StreamHandle(int(foreign_stream.__cuda_stream__()[1]))
    gpu.spin(handle)
    gpu.fill(handle, x, 1)
    sp.reduce_into(x, out, stream=foreign_stream)
    assert gpu.read(handle, out) == 1024
    borrowed = sp.as_stream(foreign_stream)
    assert (borrowed.handle, borrowed.id) == (handle.handle, sp.as_stream(handle).id)


def test_cupy_views_made_by_cupy(gpu):
    values = sample("sum", "f4", 2400).reshape(40, 60)
    x = gpu.array(values)
    for view in (lambda a: a[::-1], lambda a: a.T[::-2, 3:], lambda a: a[:, 5], lambda a: a[3:3]):
        check(cupy, view(values), "sum", operand=view(x))
    check(cupy, np.broadcast_to(values[0], (3, 60)), "argmax", operand=cupy.broadcast_to(x[0], (3, 60)))


def test_cupy_managed_memory(gpu):
    x = cupy.ndarray(100, "f4", cupy.cuda.malloc_managed(400))
    gpu.fill(cupy.cuda.Stream.null, x, 2)
    assert sp.reduce(x).item() == 200


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pytorch_types(torch, dtype):
    values = sample("sum", dtype, 2400).reshape(40, 60)
    tensor = torch.from_numpy(values.view("u1")).cuda().view(getattr(torch, dtype.name))
    check(cupy, values, "sum", operand=tensor)
    check(cupy, values.T[1::2], "argmax", operand=tensor.T[1::2])
    result = sp.reduce(tensor, "max")
    assert (result.dtype, result.device, result.shape) == (tensor.dtype, tensor.device, ())
    assert result.cpu().reshape(1).view(torch.uint8).numpy().view(dtype)[0] == check(cupy, values, "max")


def test_pytorch_on_handle_2(torch):
    x, out = torch.tensor([1.0, 2.0, 3.0], device="cuda"), torch.empty(1, device="cuda")
    sp.reduce_into(x, out, stream=StreamHandle(2))
    assert out.item() == 6


def test_pytorch_tensors_that_require_grad(torch):
    assert sp.reduce(torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)).item() == 3


def test_pytorch_lazy_views_are_read_rightly_or_refused(torch):
    x = torch.tensor([1 + 2j, 3 + 4j], device="cuda")
    for view, right in ((x.conj(), 4 - 6j), (x.conj().imag, -6)):
        assert view.is_conj() or view.is_neg()
        try:
            result = sp.reduce(view).item()
        except (TypeError, ValueError):
            continue
        assert result == right


@pytest.mark.parametrize("pinned", [False, True])
def test_pytorch_host_tensors(torch, pinned):
    x = torch.arange(100, dtype=torch.bfloat16)
    result = sp.reduce(x.pin_memory() if pinned else x, dtype=torch.float32)
    assert (result.device.type, result.item()) == ("cpu", 4950)


def test_numba_arrays(numba_cuda):
    values = np.arange(600, dtype="i4").reshape(20, 30)
    x, out = numba_cuda.to_device(values), numba_cuda.device_array(1, "i8")
    sp.reduce_into(x[::2, 1:], out)
    assert out.copy_to_host()[0] == values[::2, 1:].sum()
    result = sp.reduce(x, "mean")
    assert numba_cuda.is_cuda_array(result)
    assert result.copy_to_host().item() == values.mean()


def test_a_broadcast_numba_array(numba_cuda):
    values = np.broadcast_to(np.int32([1, 2, 3, 4]), (1000, 4))
    assert sp.reduce(numba_cuda.to_device(values)).copy_to_host().item() == 10_000


def test_a_numba_arrays_stream_is_ordered_both_ways(gpu, numba_cuda):
    producer, consumer = numba_cuda.stream(), gpu.side_stream()
    x, out = numba_cuda.to_device(np.zeros(1024, "f4"), stream=producer), gpu.array([-1])
    alias = cupy.asarray(x)
    gpu.synchronize()
    gpu.spin(producer)
    gpu.fill(producer, alias, 1)
    gpu.spin(consumer, 2 * gpu.SPIN_SECONDS)
    sp.reduce_into(x, out, stream=consumer)
    gpu.fill(producer, alias, 7)
    assert gpu.read(consumer, out) == 1024
    gpu.spin(producer)
    gpu.fill(producer, alias, 2)
    sp.reduce_into(x, out, stream=consumer)
    assert gpu.read(consumer, out) == 2048


@pytest.mark.parametrize("dtype", ["?", "i4", "f2", BFLOAT16, "f4", "c8"], ids=str)
def test_jax_inputs(jax, dtype):
    values = sample("sum", dtype, 2400).reshape(40, 60)
    check(cupy, values, "sum", operand=jax.device_put(values))


def test_jax_results(jax):
    result = sp.reduce(jax.device_put(np.arange(100, dtype="f4")))
    assert isinstance(result, jax.Array)
    assert np.asarray(result) == 4950


def test_a_jax_array_is_never_written(jax, gpu):
    out = jax.device_put(np.zeros(1, "f4"))
    with pytest.raises(ValueError, match="read-only"):
        sp.reduce_into(gpu.array([1, 2]), out)
    assert np.asarray(out) == 0


def test_a_cuda_core_buffer(gpu, core_device):
    stream, out = core_device.create_stream(), gpu.array([-1], "i8")
    buffer = core_device.allocate(1000, stream=stream)
    gpu.spin(stream)
    cupy.cuda.runtime.memsetAsync(int(buffer.handle), 3, 1000, int(stream.handle))
    sp.reduce_into(buffer, out, "count_nonzero", stream=stream)
    assert gpu.read(stream, out) == 1000
    buffer.close(stream)


def test_a_closed_cuda_core_stream(gpu, core_device):
    stream, x = core_device.create_stream(), gpu.array([1, 2])
    borrowed = sp.as_stream(stream)
    stream.close()
    for call in (
        borrowed.synchronize,
        lambda: sp.reduce(x, stream=borrowed),
        lambda: sp.reduce(x, stream=stream),
    ):
        with pytest.raises(ValueError, match="the stream is closed"):
            call()


def test_pytorch_is_not_given_a_closed_stream(torch, core_device, monkeypatch):
    stream, x = core_device.create_stream(), torch.ones(2, device="cuda")
    borrowed = sp.as_stream(stream)
    stream.close()
    monkeypatch.setattr(torch.cuda, "stream", lambda _: pytest.fail("PyTorch got the closed stream"))
    with pytest.raises(ValueError, match="the stream is closed"):
        sp.reduce(x, stream=borrowed)


def test_other_libraries_take_our_streams(gpu, core_device):
    ours = sp.Stream("cuda")
    assert gpu.as_cupy(ours).ptr == int(core_device.create_stream(ours).handle) == ours.handle
