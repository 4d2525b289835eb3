"""Other libraries' host arrays. Each test is skipped where its library is not installed."""

import mmap
import platform
import time

import numpy as np
import pytest
import streampol as sp


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        yield jax


def test_a_result_is_made_by_the_inputs_namespace():
    class Array:
        device, int64 = "its device", "its int64"

        def __init__(self, items, made_with=None):
            self.items, self.made_with = items, made_with
            self.__dlpack__, self.__dlpack_device__ = items.__dlpack__, items.__dlpack_device__

        def __array_namespace__(self):
            return self

        def empty(self, shape, *, dtype, device):
            return Array(np.empty(shape, "i8"), (dtype, device))

    result = sp.reduce(Array(np.arange(5, dtype="i1")))
    assert (result.items, result.made_with) == (10, ("its int64", "its device"))


def test_tensors(torch):
    x = torch.nn.Parameter(torch.arange(12.0).reshape(3, 4))
    result = sp.reduce(x.T[1::2], dtype=torch.bfloat16, keepdims=True)
    assert (type(result), result.dtype, result.tolist()) == (torch.Tensor, torch.bfloat16, [[36]])
    with pytest.raises(ValueError, match="requires grad"):
        sp.reduce_into(x, torch.zeros(1, requires_grad=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda torch, x: x.to_sparse(), TypeError, "dense"),
        (lambda torch, x: torch.nested.nested_tensor([x, x]), TypeError, "dense"),
        (lambda torch, x: torch.masked.masked_tensor(x, x > 1), TypeError, "MaskedTensor"),
        (lambda torch, x: x.to(torch.float8_e5m2fnuz), TypeError, "float8"),
        (lambda torch, x: x.byte().view(torch.uint4), TypeError, "uint4"),
        (lambda torch, x: torch._efficientzerotensor(4), TypeError, "storage"),
    ],
)
def test_tensors_whose_memory_is_not_their_values(torch, make, error, words):
    x = make(torch, torch.arange(4.0))
    with pytest.raises(error, match=words):
        sp.reduce(x)
    with pytest.raises(error, match=words):
        sp.reduce_into(x, torch.zeros(1, dtype=torch.complex64))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("start", [0, 8])
def test_a_view_of_a_storage_that_was_freed_and_then_refilled(torch, device, start):
    """FSDP does this to parameters between uses."""
    whole, out = torch.ones(100, device=device), torch.zeros(1, device=device)
    view, item = whole[start:], whole[start]
    run = sp.prepare(view, out)
    run()
    assert out.item() == 100 - start
    whole.untyped_storage().resize_(0)
    for call in (
        run,
        lambda: sp.reduce(view),
        lambda: sp.reduce_into(view, out),
        lambda: sp.reduce_into(out, item),
    ):
        with pytest.raises(TypeError, match="storage"):
            call()
    whole.untyped_storage().resize_(400)
    whole.fill_(2)
    run()
    assert out.item() == 2 * (100 - start)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs MAP_32BIT")
def test_a_tensor_at_a_low_address_is_not_taken_for_a_freed_one(torch):
    map_32bit = 0x40
    memory = mmap.mmap(-1, 400, mmap.MAP_PRIVATE | map_32bit)
    view = torch.frombuffer(memory, dtype=torch.float32).fill_(1)[8:]
    assert view.data_ptr() < 2**32
    assert [sp.reduce(view).item(), sp.reduce(view).item(), sp.reduce(view, dtype="f8").item()] == [92] * 3


def test_a_plan_follows_a_tensor_that_changes_in_place(torch):
    x, out = torch.ones(2), torch.zeros(1)
    run = sp.prepare(x, out)
    for change in (lambda: x.resize_(5000).fill_(2), lambda: x.resize_(3), lambda: x.set_(torch.ones(3))):
        change()
        run()
        assert out.item() == x.sum().item()


def test_jax_results_keep_64_bits(jax):
    result = sp.reduce(jax.numpy.full(4, 2**30, "i4"))
    assert isinstance(result, jax.Array)
    assert result.item() == 2**32


def test_jax_never_sees_a_result_before_it_is_written(jax):
    stream, x = sp.Stream("cpu"), jax.numpy.ones(4)
    assert sp.reduce(x) + 1 == 5
    stream.submit(lambda: time.sleep(0.1))
    assert sp.reduce(x, stream=stream).item() == 4


def test_jax_refusals(jax):
    out = jax.numpy.zeros(1)
    with pytest.raises(ValueError, match="immutable"):
        sp.reduce_into(np.ones(2, "f4"), out)
    with pytest.raises(TypeError, match="traced"):
        jax.jit(sp.Accumulator().add)(out)
    assert out[0] == 0


def test_a_concrete_jax_array_under_a_transform(jax):
    constant = jax.numpy.ones(4)
    assert jax.jit(lambda x: x * sp.reduce(constant))(2.0) == 8
    assert jax.grad(lambda x: x * sp.reduce(constant))(2.0) == 4
