"""Puts NumPy data and views on either back end by copying bytes, for which CuPy compiles no kernel."""

import ml_dtypes
import numpy as np
import streampol as sp

from support import dlpack

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(name) for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
FLOAT8S = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
COMPLEXES = [np.dtype("c8"), np.dtype("c16")]
DTYPES = [np.dtype("?"), *INTEGERS, *FLOATS, *COMPLEXES]


def download(array):
    """A contiguous array of either library, as a NumPy array."""
    return array if isinstance(array, np.ndarray) else array.get()


class Mirror:
    """The memory of the NumPy array `base`, copied to the library `xp`."""

    def __init__(self, xp, base):
        self.xp, self.base = xp, base
        self.bytes = xp.asarray(base.ravel("K").view("u1"))

    def __getitem__(self, key):
        return self.view(self.base[key])

    def __setitem__(self, index, value):
        self.base[index] = value
        if self.xp is not np:
            start = index * self.base.itemsize
            self.bytes[start : start + self.base.itemsize].set(self.base[index : index + 1].view("u1"))

    def view(self, like):
        """The same view of the copy as `like` is of the base."""
        if self.xp is np:
            if like.dtype != BFLOAT16:
                return like
            return dlpack.DLPackArray(like.ctypes.data, like, (dlpack.CPU, 0))
        start = self.bytes.data
        if like.size:
            start = start + (like.ctypes.data - self.base.ctypes.data)
        if like.dtype in (BFLOAT16, *FLOAT8S):
            return dlpack.DLPackArray(start.ptr, like, (dlpack.CUDA, start.device_id), self.bytes)
        return self.xp.ndarray(like.shape, like.dtype, start, like.strides)


def upload(xp, view):
    """`view` in the library `xp`, with its strides, its offset and its neighbours in memory."""
    base = view
    while getattr(base, "base", None) is not None:
        base = base.base
    return Mirror(xp, base).view(view)


class Output:
    """An output of one item, between bytes that must never change."""

    GUARD, MARGIN = 0xA5, 32

    def __init__(self, xp, dtype, shape=(1,)):
        self.dtype = np.dtype(dtype)
        self.item = slice(self.MARGIN, self.MARGIN + self.dtype.itemsize)
        self.memory = Mirror(xp, np.full(self.item.stop + self.MARGIN, self.GUARD, "u1"))
        self.array = self.memory.view(self.memory.base[self.item].view(self.dtype).reshape(shape))

    def read(self):
        now = download(self.memory.bytes).tobytes()
        assert set(now[: self.item.start] + now[self.item.stop :]) == {self.GUARD}, "wrote past the output"
        assert self.dtype != bool or now[self.item.start] in (0, 1)
        return np.frombuffer(now[self.item], self.dtype)[0]

    def is_untouched(self):
        return set(download(self.memory.bytes).tobytes()) == {self.GUARD}


def reduced(xp, operand, op, dtype, **options):
    """The result of `reduce_into` on an operand of `xp`, as a NumPy scalar of type `dtype`."""
    out = Output(xp, dtype)
    sp.reduce_into(operand, out.array, op, **options)
    return out.read()
