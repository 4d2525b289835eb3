"""Queues a call on its stream, in order with the streams of its operands, and keeps their memory alive.

CuPy's and PyTorch's arrays need no keeping: their allocators reuse memory in their current stream's order.
"""

from collections.abc import Callable

from ._completion import hold
from ._errors import check
from ._operands import LEGACY, NO_STREAM, Operand
from ._streams import Stream, wrappers


def enqueue(
    stream: Stream,
    requested: bool,
    operands: tuple[Operand, ...],
    launch: Callable[..., int],
    *arguments: object,
) -> None:
    """Calls `launch(*arguments, stream)`, a C function that queues work on the operands.

    `requested` says that the caller named `stream`. Like a framework's `with stream:`, that adds no waits
    for the libraries that have a current stream.
    """
    partners: list[Stream] = []
    for operand in operands:
        if operand.is_current and requested:
            continue
        if operand.stream not in (NO_STREAM, stream._handle) and operand.layout.device == stream._device:
            partner = _partner_of(stream, operand)
            if partner is not None and partner not in partners:
                partners.append(partner)

    for partner in partners:
        stream.wait(partner)
    # A graph runs at times that only its owner knows, who must therefore keep its arrays alive.
    held = [operand for operand in operands if not operand.is_current]
    must_hold = held and not stream._is_capturing()
    try:
        check(launch(*arguments, stream._native))
    finally:
        # Also after an error: a KeyboardInterrupt comes once the work is queued, and a stream that a
        # wait drew into a capture must rejoin it.
        if must_hold:
            hold(stream._native, held)
        for partner in partners:
            partner.wait(stream)


def _partner_of(stream: Stream, operand: Operand) -> Stream | None:
    """The operand's stream, unless it needs no waits with `stream` or CUDA forbids them."""
    partner = wrappers[operand.stream, stream._device]
    if stream._handle == LEGACY:
        return None if partner._is_blocking() else partner
    # An allocator on the legacy stream may give this memory to a call on any other blocking stream, so it
    # needs a real wait.
    if operand.stream == LEGACY and not operand.is_current and stream._is_blocking():
        return None
    # A capture cannot wait for work outside it.
    return None if stream._is_capturing() and not partner._is_capturing() else partner
