"""DLPack, the buffer protocol, __cuda_array_interface__ and __cuda_stream__, from producers of our own."""

import array
import ctypes
import gc
import mmap
import types

import numpy as np
import pytest
import streampol as sp

from support.dlpack import Deleter, ManagedTensor, new_capsule

READ_ONLY, IS_COPIED = 1, 2
LEGACY_NAME, VERSIONED_NAME = b"dltensor", b"dltensor_versioned"
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


class VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        *ManagedTensor._fields_[:-2],
    )


class Producer:
    """Exports int64 `values`, with any field of the tensor overridden. It counts its deleter's calls."""

    def __init__(self, values, versioned=True, shape=None, strides=None, **fields):
        self.values, self.versioned, self.deleted = np.array(values, "i8"), versioned, 0
        shape = self.values.shape if shape is None else shape
        self.tensor = VersionedTensor(major=1) if versioned else ManagedTensor()
        defaults = {
            "data": self.values.ctypes.data,
            "device_type": 1,
            "ndim": len(shape),
            "bits": 64,
            "lanes": 1,
            "shape": (ctypes.c_int64 * len(shape))(*shape),
            "strides": strides and (ctypes.c_int64 * len(strides))(*strides),
            "deleter": Deleter(self.delete),
        }
        for name, value in (defaults | fields).items():
            setattr(self.tensor, name, value)

    def delete(self, _):
        self.deleted += 1

    def __dlpack_device__(self):
        return self.tensor.device_type, 0

    def __dlpack__(self, *, stream=None, **newer):
        assert stream is None
        if newer and not self.versioned:
            raise TypeError("unexpected keyword")
        name = VERSIONED_NAME if self.versioned else LEGACY_NAME
        self.capsule = new_capsule(ctypes.addressof(self.tensor), name, None)
        return self.capsule


either_version = pytest.mark.parametrize("versioned", [True, False], ids=["versioned", "legacy"])


@either_version
def test_dlpack_capsules_are_consumed_and_deleted_once(versioned):
    x, out = Producer([1, 2, 3], versioned), Producer([0], versioned)
    sp.reduce_into(x, out)
    assert (out.values[0], x.deleted, out.deleted) == (6, 1, 1)
    assert capsule_name(x.capsule) == b"used_" + (VERSIONED_NAME if versioned else LEGACY_NAME)


@either_version
@pytest.mark.parametrize(
    ("fields", "total"),
    [
        ({"shape": (2,), "byte_offset": 8}, 110),
        ({"shape": (2,), "strides": (3,)}, 1001),
        ({"shape": (3,), "strides": (-1,), "byte_offset": 24}, 1110),
        ({"shape": (3,), "strides": (2**61 - 1,), "byte_offset": 24}, 1110),  # -8 bytes, modulo 2^64
        ({"shape": (), "byte_offset": 16}, 100),
        ({"shape": (0,), "data": None}, 0),
        ({"device_type": 3}, 1111),  # pinned
        pytest.param({"deleter": Deleter()}, 1111, id="no deleter"),
    ],
    ids=str,
)
def test_dlpack_layouts(versioned, fields, total):
    assert sp.reduce(Producer([1, 10, 100, 1000], versioned, **fields)) == total


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"flags": READ_ONLY}, ValueError, "read-only"),
        ({"flags": IS_COPIED}, ValueError, "copy"),
        ({"major": 2}, TypeError, "version 2"),
        ({"lanes": 2}, TypeError, "2 lanes"),
        ({"code": 3}, TypeError, "code 3"),
        ({"ndim": 33}, ValueError, "dimensions"),
        ({"byte_offset": 1}, ValueError, "align"),
    ],
    ids=str,
)
def test_a_refused_dlpack_output_is_unwritten_and_deleted(fields, error, words):
    out = Producer([99], **fields)
    with pytest.raises(error, match=words):
        sp.reduce_into(np.ones(3, "i8"), out)
    gc.collect()
    assert (out.values[0], out.deleted) == (99, 1)


@pytest.mark.parametrize("flags", [READ_ONLY, IS_COPIED])
def test_dlpack_flags_do_not_bar_reading(flags):
    assert sp.reduce(Producer([1, 2], flags=flags)) == 3


def test_dlpack_on_another_kind_of_device():
    with pytest.raises(ValueError, match="neither the host nor a CUDA GPU"):
        sp.reduce(Producer([1], device_type=10))


def test_a_used_capsule_is_refused():
    x = Producer([1])
    sp.reduce(x)
    x.__dlpack__ = lambda **_: x.capsule
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        sp.reduce(x)
    assert x.deleted == 1


@pytest.mark.parametrize("letter", "bBhHiIlLqQfd")
def test_array_module_types(letter):
    values = array.array(letter, [3, 100 if letter.isupper() else -100, 7])
    result = sp.reduce(values, "min")
    assert (result.item(), result.dtype) == (min(values), np.dtype(letter))


@pytest.mark.parametrize("dtype", ["?", "f2", "i4", "c8", "c16"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 1::2], np.s_[:0], np.s_[2, 1, ...]], ids=str)
def test_strided_buffers(dtype, view):
    x = np.arange(24).reshape(4, 6).astype(dtype)[view].T
    assert sp.reduce(memoryview(x)) == x.sum()


def test_other_buffers():
    out = (ctypes.c_int64 * 1)()
    with mmap.mmap(-1, 3) as mapped:  # Closing it fails if its buffer is still held.
        mapped.write(b"\1\2\xff")
        for x in (mapped, b"\1\2\xff", bytearray(b"\1\2\xff"), (ctypes.c_int16 * 2)(300, -42)):
            out[0] = 0
            sp.reduce_into(x, out)
            assert out[0] == 258


@pytest.mark.parametrize(
    ("buffer", "error", "words"),
    [
        (memoryview(b"ab").cast("c"), TypeError, "not supported"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_refused_buffers(buffer, error, words):
    with pytest.raises(error, match=words):
        sp.reduce(buffer)


def test_a_read_only_buffer_is_no_output():
    with pytest.raises(ValueError, match="read-only"):
        sp.reduce_into(b"\1", bytes(1), "max")


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"mask": object()}, TypeError, "mask"),
        ({"stream": 0}, ValueError, "stream 0"),
        ({"stream": "1"}, TypeError, "integer"),
        ({"typestr": ">f4"}, TypeError, "big-endian"),
        ({"typestr": "<M8[s]"}, TypeError, "not supported"),
        ({"data": (256, True)}, ValueError, "read-only"),
        ({"data": (-1, False)}, ValueError, "address"),
    ],
)
def test_refused_array_interfaces(change, error, words):
    interface = {"version": 3, "shape": (1,), "typestr": "<f4", "data": (256, False)} | change
    with pytest.raises(error, match=words):
        sp.reduce_into(np.ones(2, "f4"), types.SimpleNamespace(__cuda_array_interface__=interface))


@pytest.mark.parametrize("as_method", [True, False])
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (7, "tuple"),
        ("01", "tuple"),
        ((0,), "length 1"),
        ([0, 1, 2], "length 3"),
        ((1, 7), "version 1"),
        ((0, 7.0), "integer"),
        ((0, True), "integer"),
    ],
)
def test_a_bad_stream_protocol_says_what_is_wrong(as_method, answer, words):
    stream = types.SimpleNamespace(__cuda_stream__=(lambda: answer) if as_method else answer)
    for call in (lambda: sp.as_stream(stream), lambda: sp.reduce(b"\1", stream=stream)):
        with pytest.raises(TypeError, match=f"__cuda_stream__.*{words}"):
            call()


@pytest.mark.parametrize(("stream", "words"), [(0, "bare integer"), (7, "bare integer"), ("cpu", "not str")])
def test_a_stream_without_the_protocol(stream, words):
    with pytest.raises(TypeError, match=words):
        sp.reduce(b"\1", stream=stream)


def test_a_cuda_stream_cannot_run_host_arrays():
    with pytest.raises(ValueError, match="different devices"):
        sp.reduce(b"\1", stream=types.SimpleNamespace(__cuda_stream__=[0, 0]))
