"""Host operands of a GPU input, with as much of CuPy as copies an array. test_python.py runs this."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import streampol as sp

from support import stand_ins
from support.producers import InterfaceArray
from support.stand_ins import double, get_device

cupy = sys.modules["cupy"] = stand_ins.make_cupy()
cupy.__spec__ = SimpleNamespace()
copies = []


class Array:
    def __init__(self, shape, dtype):
        like = np.empty(shape, dtype)
        self.shape, self.strides, self.dtype = like.shape, like.strides, like.dtype
        address = double.allocate(get_device(), like.nbytes, False)
        self.data = SimpleNamespace(ptr=address, device_id=get_device())


def asarray(host):
    copies.append((host.tolist(), cupy.cuda.get_current_stream().ptr))
    return Array(host.shape, host.dtype)


Array.__module__, Array.__name__ = "cupy", "ndarray"
cupy.ndarray, cupy.asarray = Array, asarray


@pytest.fixture(autouse=True)
def no_copies():
    copies.clear()


@pytest.mark.parametrize("is_named", [False, True])
def test_the_copy_is_on_the_calls_stream(is_named):
    current, named = cupy.cuda.Stream(), cupy.cuda.Stream()
    with current:
        sums = sp.reduce(Array(3, "f4"), keys=[2, np.ma.masked, 0], stream=named if is_named else None)
        assert cupy.cuda.get_current_stream() is current
    chosen = named.ptr if is_named else current.ptr
    assert (copies, sums.shape) == ([([2, -1, 0], chosen)], (3,))
    assert double.launch_stream_id() == double.stream_id(chosen)


def test_another_librarys_call_waits_for_the_copy():
    x = InterfaceArray(double.allocate(0, 12, False), np.empty(3, "f4"))
    out = InterfaceArray(double.allocate(0, 4, False), np.empty(1, "f4"))
    with cupy.cuda.Stream() as current:
        double.hold(current.ptr)
        sp.reduce_into(x, out, offsets=[0, 3])
        assert copies == [([0, 3], current.ptr)] and not double.launch_is_done()
        double.release_all()


def test_a_capture_refuses_the_copy():
    x, out = Array(3, "f4"), Array(1, "f4")
    with cupy.cuda.Stream() as stream:
        double.begin_capture(stream.ptr)
        with pytest.raises(ValueError, match="cannot capture the copy of keys"):
            sp.reduce_into(x, out, keys=[0, 0, 0])
        assert double.end_capture(stream.ptr) and not copies
