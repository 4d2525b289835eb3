"""What an iterator computes at each position, apart from the numbers that change between calls.

Those lie in the call's context, at the byte offset `at`. So equal terms share one compiled kernel.
"""

import struct
from dataclasses import dataclass
from typing import Any

from .op import OpKind

# In the context: an array's address at position 0 and its bytes for each step, or the same for a count.
LINE = struct.Struct("=qq")
LENGTH = struct.Struct("=q")


@dataclass(frozen=True, slots=True)
class Function:
    """A device function that takes pointers: to its state, if it has one, its arguments and its result."""

    name: str
    returns: str  # in C
    pieces: tuple[bytes, ...]
    state_at: int | None
    takes: Any
    gives: Any


@dataclass(frozen=True, slots=True)
class Captured:
    """A GPU array that a Python function reads. The context has its address, shape and byte strides."""

    dtype: Any
    ndim: int
    at: int


@dataclass(frozen=True, slots=True)
class Memory:
    dtype: Any
    stored: Any  # The same fields, wherever the array has them.
    at: int


@dataclass(frozen=True, slots=True)
class Constant:
    dtype: Any
    at: int


@dataclass(frozen=True, slots=True)
class Count:
    dtype: Any
    start: Constant
    at: int


@dataclass(frozen=True, slots=True)
class Mapped:
    """As an input, the function takes `inner` and gives `dtype`. As an output, it is the other way round."""

    dtype: Any
    function: Function | OpKind
    inner: "Term"


@dataclass(frozen=True, slots=True)
class Zipped:
    dtype: Any
    parts: tuple["Term", ...]


@dataclass(frozen=True, slots=True)
class Permuted:
    """The context has the number of values."""

    dtype: Any
    values: "Term"
    indices: "Term"
    at: int
    has_values: bool


@dataclass(frozen=True, slots=True)
class Discarded:
    dtype: Any


Term = Memory | Constant | Count | Mapped | Zipped | Permuted | Discarded
