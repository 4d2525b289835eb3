"""The work that a thread or task has queued, for other streams to wait for."""

from collections.abc import Sequence

from .._direct import mark_work
from .._errors import check
from .._ffi import ffi, lib
from .._handles import owning
from .._streams import Stream


class Marks:
    """A `streampol_handoff`: the caller's work so far, and that on `streams`. False if all of it is done."""

    __slots__ = ("_native",)

    def __init__(self, streams: Sequence[Stream]) -> None:
        made = mark_work([each._address for each in streams])
        self._native = (
            owning(ffi.cast("streampol_handoff *", made), lib.streampol_handoff_destroy) if made else None
        )

    def __bool__(self) -> bool:
        return self._native is not None

    def precede(self, stream: Stream) -> None:
        """Puts `stream` after the work on its own side: the host's, or that of any GPU."""
        if self._native is not None:
            check(lib.streampol_handoff_wait(self._native, stream._native))
