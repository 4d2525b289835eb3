"""Pointers to C objects that are released once nothing at all can use them.

`ffi.gc` alone releases too early. The collector runs the finalizers of a garbage cycle in any order, so a
user's `__del__` or `finally` could meet a freed object. A plain cdata is hidden from the collector, and dies
only after all those finalizers. So each `ffi.gc` stays here, until the plain copy that was given out dies.
"""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

from .._ffi import ffi


class _Claim(weakref.ref[Any]):
    """Compared by identity, because two handles may each own a reference to one C object."""

    __slots__ = ()
    __eq__ = object.__eq__
    __hash__ = object.__hash__


_owned: dict[_Claim, Any] = {}
# At exit Python may wipe this module's globals. Without this reference the dict would then be garbage too.
ctypes.pythonapi["Py_IncRef"](ctypes.py_object(_owned))


def owning(pointer: Any, release: Callable[[Any], object]) -> Any:
    """A copy of `pointer`, whose end calls `release(pointer)`.

    `release` is a C function, as the claim's callback is: a KeyboardInterrupt would be lost in Python code.
    """
    owner = ffi.gc(pointer, release)
    handle = ffi.cast(ffi.typeof(pointer), pointer)
    _owned[_Claim(handle, _owned.pop)] = owner
    return handle
