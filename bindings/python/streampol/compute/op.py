"""Operators that are not Python functions."""

import enum
from collections.abc import Iterable
from typing import Protocol

from ._seam import type_name

__all__ = ["OpKind", "RawOp"]

_LARGEST_ALIGNMENT = 16


class OpKind(enum.IntEnum):
    """A built-in operator. A reduction takes those that are associative, and a transform the unary ones."""

    PLUS = 2
    MINUS = 3
    MULTIPLIES = 4
    DIVIDES = 5
    MODULUS = 6
    EQUAL_TO = 7
    NOT_EQUAL_TO = 8
    GREATER = 9
    LESS = 10
    GREATER_EQUAL = 11
    LESS_EQUAL = 12
    LOGICAL_AND = 13
    LOGICAL_OR = 14
    LOGICAL_NOT = 15
    BIT_AND = 16
    BIT_OR = 17
    BIT_XOR = 18
    BIT_NOT = 19
    IDENTITY = 20
    NEGATE = 21
    MINIMUM = 22
    MAXIMUM = 23


class _DeviceCode(Protocol):
    """What `cuda.compute`'s helpers wrap LTO-IR in."""

    @property
    def op_bytes(self) -> bytes: ...


def _lto_ir_of(piece: object) -> bytes:
    kind, code = getattr(piece, "kind", "ltoir"), getattr(piece, "op_bytes", piece)
    if not isinstance(code, bytes):
        raise TypeError(f"LTO-IR must be bytes, not {type_name(piece)}")
    if kind != "ltoir":
        raise ValueError(f"a RawOp takes LTO-IR, not device code of the kind {kind!r}")
    return code


class RawOp:
    """A device function in LTO-IR, with C linkage. It takes a pointer to each argument and one to its result.

    If there is `state`, a pointer to a copy of those bytes comes first.
    """

    __slots__ = ("_name", "_pieces", "_state")

    def __init__(
        self,
        *,
        ltoir: bytes | _DeviceCode,
        name: str,
        state: bytes = b"",
        state_alignment: int = 1,
        extra_ltoirs: Iterable[bytes | _DeviceCode] | None = None,
    ) -> None:
        self._pieces = tuple(map(_lto_ir_of, (ltoir, *(extra_ltoirs or ()))))
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"the name of a RawOp must be a C identifier, not {name!r}")
        if (
            not isinstance(state_alignment, int)
            or state_alignment < 1
            or _LARGEST_ALIGNMENT % state_alignment
        ):
            raise ValueError(f"state_alignment must be 1, 2, 4, 8 or 16, not {state_alignment!r}")
        self._name = name
        self._state = memoryview(state).tobytes()
