"""An array as a call sees it, whichever library or protocol it came from."""

import math
from collections.abc import Sequence
from typing import Any, Final

from .._ffi import ffi
from .cache import Cache
from .devices import to_native
from .dtypes import DType

# Stream handles, as the array protocols number them.
NO_STREAM: Final = 0
LEGACY: Final = 1
PER_THREAD: Final = 2


class Layout:
    """All about an array but its address. Constant, so that arrays and threads can share one."""

    __slots__ = ("_arrays", "device", "dtype", "native", "shape", "strides")

    def __init__(
        self, shape: Sequence[int], strides: Sequence[int] | None, dtype: DType, device: int
    ) -> None:
        """`strides` are in items, and None is C order."""
        self.shape = tuple(shape)
        self.strides = None if strides is None else tuple(strides)
        self.dtype = dtype
        self.device = device
        if self.strides is not None and len(self.strides) != len(self.shape):
            raise ValueError(f"the strides {self.strides} do not match the shape {self.shape}")
        try:
            self._arrays = (
                ffi.new("int64_t[]", self.shape),
                ffi.NULL if self.strides is None else ffi.new("int64_t[]", self.strides),
            )
        except OverflowError:
            raise ValueError(f"the shape {self.shape} or its strides do not fit in 64 bits") from None
        self.native = ffi.new(
            "streampol_array *", (ffi.NULL, to_native(device), len(self.shape), dtype.fields, *self._arrays)
        )

    @classmethod
    def from_byte_strides(
        cls, shape: Sequence[int], strides: Sequence[int] | None, dtype: DType, device: int
    ) -> "Layout":
        """The same, with `strides` in bytes."""
        if strides is None or 0 in shape:
            return cls(shape, None, dtype, device)
        itemsize = dtype.itemsize
        if any(stride % itemsize and extent > 1 for extent, stride in zip(shape, strides, strict=False)):
            raise ValueError(
                f"the strides {tuple(strides)} are not multiples of the item size, {itemsize} bytes, "
                "so the items are misaligned; pass a copy"
            )
        return cls(shape, [stride // itemsize for stride in strides], dtype, device)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


# By the arguments of Layout, and of Layout.from_byte_strides. Equal layouts are then one object, which
# is how a plan sees that it still holds.
_LayoutKey = tuple[tuple[int, ...], tuple[int, ...] | None, DType, int]
layouts: Cache[_LayoutKey, Layout] = Cache(lambda key: Layout(*key))
byte_layouts: Cache[_LayoutKey, Layout] = Cache(lambda key: Layout.from_byte_strides(*key))


class Operand:
    """One array of one call. It is read afresh for each call, so it is never stale.

    `owner` keeps the memory alive. `stream` is the handle of the stream on which the array's library
    works with it, or NO_STREAM. `is_current` says that this is the library's current stream, and that
    the library reuses memory in that stream's order, as CuPy and PyTorch do.
    """

    __slots__ = ("address", "is_current", "layout", "owner", "stream")

    def __init__(
        self, address: int, layout: Layout, owner: Any, stream: int = NO_STREAM, is_current: bool = False
    ) -> None:
        self.address = address
        self.layout = layout
        self.owner = owner
        self.stream = stream
        self.is_current = is_current


def read_only_output() -> ValueError:
    """The error for an output that may not be written."""
    return ValueError("the output array is read-only")
