"""Python's record of the scopes that are open in one thread or task, and how one ends."""

import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .._core.errors import check
from .._core.streams import Stream
from .._ffi import lib
from .._native import close_scope
from .layer import Layer
from .switch import Switch


class Frame:
    """What one scope changed. Nested scopes that change nothing share it."""

    __slots__ = ("borrowed", "exits", "layer", "native", "probes", "stream")

    def __init__(
        self, native: int, stream: Stream, switch: Switch, layer: Layer | None, borrowed: list[Stream]
    ) -> None:
        self.native = native  # The address of the `streampol_scope`.
        self.stream = stream
        self.probes = switch.probes
        self.layer = layer
        self.borrowed = borrowed
        self.exits: list[Callable[[], object]] = []  # For each framework that has been switched.


# An open scope: the object that opened it, its frame, and whether that is its own.
# The object is None once its block has ended out of turn. A plain tuple is the cheapest to make.
Entry = tuple[object, Frame, bool]

# The C library uses a scope's borrowed handles until the scope ends, even if its thread or task is gone.
borrowing_frames: set[Frame] = set()


class Strand:
    """A thread or a task: what has scopes of its own."""

    __slots__ = ("entries", "last_outermost", "layers", "loop", "task", "unknown_task")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.layers: list[Layer] = []
        self.task: Any = None  # The `streampol_task`, until it ends. None for a thread.
        self.loop: object = None  # The event loop that runs this step of a task.
        self.unknown_task: Any = None  # See unknown_tasks.py.
        self.last_outermost: tuple[Any, Any, Any, Any, Any] = (None,) * 5  # See frames.py.

    def find(self, device: int) -> Frame | None:
        """The innermost frame on `device`."""
        for _, frame, _ in self.entries[::-1]:  # A copy, because a task's workers look too.
            if frame.stream._device == device:
                return frame
        return None

    def close_innermost(self) -> None:
        _, frame, is_own = self.entries.pop()
        if not is_own:
            return
        try:
            for leave in frame.exits:
                leave()
        finally:
            if frame.layer is not None:
                self.layers.pop().suspend()
            status = close_scope(frame.native)
            if frame.borrowed:
                borrowing_frames.discard(frame)
        if status:
            check(status)

    def close_down_to(self, depth: int) -> None:
        """Ends all but the outermost `depth` scopes, even if one of them fails."""
        while len(self.entries) > depth:
            try:
                self.close_innermost()
            except BaseException:
                self.close_down_to(depth)
                raise


class _ThreadEnd:
    """Before Python 3.13, `join` returns before the C library has seen the thread end."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # After a fork, and at exit, another thread clears this one's state.
        if not is_finalizing() and threading.get_ident() == self._thread:
            check(lib.streampol_publish_work())


class _Running(threading.local):
    def __init__(self) -> None:
        self.strand = Strand()
        self.end = _ThreadEnd()


running = _Running()

# Set during each step of a task, so it reaches the workers that copy the context, as `to_thread` does.
working_for: ContextVar[Strand | None] = ContextVar("streampol task", default=None)

# Empty until there has been a task, known or not. Until then `_native` need not ask about either.
tasks_seen: list[bool] = []

_ask_for_loop: Callable[[], Any] | None = None


def running_loop() -> Any:
    """This thread's event loop or None, without importing asyncio."""
    global _ask_for_loop
    if _ask_for_loop is None:
        # It is in sys.modules before it has run, so another thread's import may be under way.
        events = sys.modules.get("asyncio.events")
        if events is None or getattr(events.__spec__, "_initializing", False):
            return None
        _ask_for_loop = events._get_running_loop
    return _ask_for_loop()
