"""Keeps calls from reading memory that their array's library has already given to another thread.

While CuPy or PyTorch is on the legacy stream, it reuses a dropped array's memory in that stream's order.
But our call ran on a policy stream, and CUDA does not order two of those. So once a process has a second
one, such calls keep their arrays alive until they are done. Until then nothing can overtake them, and
they hold nothing.
"""

import os
import threading

from ._completion import after_a_pause, expect_gpu_memory, hold, is_draining, when_done
from ._direct import Batches
from ._events import Event
from ._ffi import ffi, lib
from ._operands import PER_THREAD
from ._streams import Stream

# Not empty from the second stream on. `_direct` looks at it too.
contended: list[bool] = []
# Those whose streams have taken calls without holding their arrays, since the events below were recorded.
unheld: set["Keeper"] = set()
os.register_at_fork(after_in_child=unheld.clear)  # A child cannot record on its parent's streams.

_marks: dict[Stream, Event] = {}
_gpus_with_a_stream: set[int] = set()
_lock = threading.RLock()


def mark_unheld() -> None:
    """Notes how far that work goes, so that no other stream will wait for what is queued after it."""
    with _lock:
        for keeper in list(unheld):
            unheld.discard(keeper)
            if not keeper._stream._is_capturing():
                _marks[keeper._stream] = keeper._stream.record()


def admit(stream: Stream) -> None:
    """Call before the first use of each of the policy's streams on a GPU, and of the per-thread one."""
    with _lock:
        if stream._device in _gpus_with_a_stream or stream._handle == PER_THREAD:
            contended[:] = [True]
            mark_unheld()
            for earlier, mark in _marks.items():
                if earlier._device == stream._device and earlier != stream and not stream._is_capturing():
                    stream.wait(mark)
        _gpus_with_a_stream.add(stream._device)
        kind = _PerThreadKeeper if stream._handle == PER_THREAD else Keeper
        keepers.setdefault(stream._address, kind(stream))


class Keeper(Batches):
    """Holds the arrays of one stream's calls, for less than `hold` costs: those that arrive while one batch
    runs, or soon after, make the next.
    """

    __slots__ = ("_address", "_stream")

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._address = stream._address  # For `_direct`, which takes this object in the stream's place.
        expect_gpu_memory()

    def must_keep(self) -> bool:
        """Ask once the work is queued: any earlier, another thread's `mark_unheld` could miss that work."""
        if not contended:
            unheld.add(self)
        return bool(contended)

    def _watch_next(self) -> None:
        self._watch(not is_draining())  # At exit, batches must end.

    def _watch_early(self) -> None:
        self._watch(None)

    def _watch(self, goes_on: bool | None) -> None:
        taken = self._take(goes_on)
        if taken is None:
            return
        batch, last = taken[0], Event._adopt(ffi.cast("streampol_event *", taken[1]))

        def release() -> None:
            batch.clear()
            if goes_on:
                after_a_pause(self._watch_next)

        try:
            when_done(last._native, release)
        except BaseException:
            if goes_on:
                self._stop_watching()
            lib.streampol_event_synchronize(last._native)  # As `hold` does.
            raise


class _PerThreadKeeper(Keeper):
    """Handle 2 is another stream in each thread, so a batch would have no last event."""

    __slots__ = ()

    def keep(self, arrays: object, size: float, /) -> None:
        if not self._stream._is_capturing():
            hold(self._stream._native, arrays)


# By the address of a stream that lives as long as the process.
keepers: dict[int, Keeper] = {}
