"""The work that a thread or task has queued, for other streams to wait for."""

from collections.abc import Sequence

from .._core.errors import check
from .._core.handles import owning
from .._core.streams import Stream
from .._ffi import ffi, lib
from .._native import mark_work


class Marks:
    """A `streampol_handoff`."""

    __slots__ = ("_native",)

    def __init__(self, address: int) -> None:
        self._native = owning(ffi.cast("streampol_handoff *", address), lib.streampol_handoff_destroy)

    def precede(self, stream: Stream) -> None:
        """Puts `stream` after the work on its own side: the host's, or that of any GPU."""
        check(lib.streampol_handoff_wait(self._native, stream._native))


def pending_work(streams: Sequence[Stream]) -> Marks | None:
    """The caller's work so far, and that on `streams`. None if all of it is done."""
    address = mark_work([each._address for each in streams] if streams else [])
    return Marks(address) if address else None
