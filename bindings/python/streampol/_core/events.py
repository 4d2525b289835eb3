"""Events: fixed points in a stream."""

import functools
from collections.abc import Callable, Generator
from typing import Any

from .._ffi import ffi, lib
from .completion import when_done
from .errors import check, type_name
from .handles import owning
from .waiting import wait_for_event


class Event:
    """A point in a stream, from `Stream.record`. It is done once the work queued before it is.

    A task can `await` it.
    """

    __slots__ = ("__weakref__", "_native")

    _native: Any

    def __init__(self) -> None:
        raise TypeError("an Event comes from Stream.record()")

    @classmethod
    def _adopt(cls, native: Any) -> "Event":
        """Takes over a reference to a `streampol_event`."""
        event = cls.__new__(cls)
        event._native = owning(native, lib.streampol_event_release)
        return event

    def query(self) -> bool:
        """Whether the event is done. If so, it raises the caller's `DeferredError`, as the waits do."""
        done = ffi.new("int *")
        check(lib.streampol_event_query(self._native, done))
        return bool(done[0])

    def synchronize(self) -> None:
        """Waits until the event is done. Ctrl-C ends the wait, and leaves the work as it is."""
        wait_for_event(self._native)

    def __await__(self) -> Generator[Any, None, None]:
        """Lets an asyncio task wait, while its loop runs others. A failed GPU raises `CudaError`.

        Cancelling the wait, or a timeout, leaves the work and the event as they are.
        """
        while not self.query():
            from .awaiting import wait  # It imports asyncio, which is slow.

            yield from wait(self._native)

    def add_done_callback(self, fn: Callable[["Event"], object]) -> None:
        """Calls `fn(event)` from a helper thread once the event is done.

        It is also called if the GPU fails, and `query` then raises. All callbacks share that thread, so
        keep them short. An exception goes to `threading.excepthook`.
        """
        if not callable(fn):
            raise TypeError(f"the callback must be callable, not {type_name(fn)}")
        when_done(self._native, functools.partial(fn, self))
