"""Queues a call on its stream, in order with the streams of its operands, and keeps their memory alive.

CuPy's and PyTorch's arrays need no keeping: their allocators reuse memory in their current stream's order.
"""

from collections.abc import Callable
from typing import Any

from .._core.cache import Cache
from .._core.completion import hold
from .._core.devices import to_native
from .._core.errors import check
from .._core.operands import Operand
from .._core.streams import Stream
from .._ffi import ffi, lib

_OPERANDS, _INT = ffi.typeof("streampol_operand[]"), ffi.typeof("int *")


def _describe(key: tuple[int, int, bool]) -> Any:
    handle, device, is_current = key
    flags = lib.STREAMPOL_OPERAND_CURRENT if is_current else 0
    return ffi.new("streampol_operand *", (ffi.cast("void *", handle), to_native(device), flags))[0]


_described = Cache(_describe)


def enqueue(
    stream: Stream,
    requested: bool,
    operands: tuple[Operand, ...],
    launch: Callable[..., int],
    *arguments: object,
) -> None:
    """Calls `launch(*arguments, stream)`, a C function that queues work on the operands.

    `requested` says that the caller named `stream`.
    """
    places = {(each.stream, each.layout.device, each.is_current): None for each in operands}
    theirs = ffi.new(_OPERANDS, [_described[place] for place in places])
    native, must_hold = stream._native, ffi.new(_INT)
    flags = lib.STREAMPOL_ORDER_NAMED_STREAM if requested else 0
    try:
        check(lib.streampol_operands_begin(native, flags, theirs, len(places), must_hold))
        check(launch(*arguments, native))
    finally:
        # Also after an error: a KeyboardInterrupt comes once the work is queued, and a stream that a
        # wait drew into a capture must rejoin it.
        if must_hold[0]:
            hold(native, [operand for operand in operands if not operand.is_current])
        check(lib.streampol_operands_end(native, theirs, len(places)))
