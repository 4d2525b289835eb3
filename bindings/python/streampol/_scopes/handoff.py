"""Passes a value, with the work that is still making it, to another thread or task."""

from typing import Generic, TypeVar

from .._completion import hold
from .._devices import HOST
from .._streams import Stream, StreamLike, as_stream
from .current import working_streams
from .frames import local_observers

Value = TypeVar("Value")


class Marks:
    """The work queued so far on some streams."""

    __slots__ = ("_events",)

    def __init__(self, streams: list[Stream]) -> None:
        if any(stream._device != HOST and stream._is_capturing() for stream in streams):
            raise RuntimeError("work that is being captured in a CUDA graph cannot be handed off")
        self._events = [(stream._device == HOST, stream.record()) for stream in streams]

    def precede(self, stream: Stream) -> None:
        """Puts `stream` after the work on its own side: the host's, or that of any GPU."""
        for is_on_host, event in self._events:
            if is_on_host == (stream._device == HOST):
                stream.wait(event)


class _Block:
    """One `with` block of a hand-off, and the streams that may use the value in it."""

    def __init__(self, marks: Marks) -> None:
        self.marks = marks
        self.streams: set[Stream] = set()
        self.is_open = True

    def __call__(self, stream: Stream) -> None:
        if self.is_open:  # A child task's context may outlive the block.
            self.marks.precede(stream)
            self.streams.add(stream)


class Handoff(Generic[Value]):
    """A value, and the work that was queued when `handoff` was called.

    `with h as value:` orders the caller's streams, and those of scopes opened in the block, after that
    work. The value is then kept alive until the work queued in the block is done. The caller never waits.
    Any thread or task may do this, any number of times.
    """

    __slots__ = ("__weakref__", "_marks", "_value")

    _marks: Marks
    _value: Value

    def __init__(self) -> None:
        raise TypeError("a Handoff comes from handoff()")

    def __enter__(self) -> Value:
        block = _Block(self._marks)
        for stream in working_streams():
            block(stream)
        local_observers.set((*local_observers.get(), block))
        return self._value

    def __exit__(self, *_: object) -> None:
        for stream in self._close_block():
            # A graph runs at times that only its owner knows, who must therefore keep its arrays alive.
            # An event is asked, since the stream itself would raise an error of its queued work.
            if not (stream.record().query() if stream._device == HOST else stream._is_capturing()):
                hold(stream._native, self._value)

    def _close_block(self) -> set[Stream]:
        observers = local_observers.get()
        for block in reversed(observers):
            if isinstance(block, _Block) and block.marks is self._marks and block.is_open:
                block.is_open = False
                local_observers.set(tuple(other for other in observers if other is not block))
                return block.streams.copy()
        return set(working_streams())  # A generator has carried the block into another context.


def handoff_after(marks: Marks, value: Value) -> Handoff[Value]:
    made: Handoff[Value] = Handoff.__new__(Handoff)
    made._marks, made._value = marks, value
    return made


def handoff(value: Value, *, stream: StreamLike | None = None) -> Handoff[Value]:
    """Marks the work queued so far, so that another thread or task can use `value` after it.

    That is the work on the caller's current streams, streampol's and the frameworks', and on `stream`.
    """
    streams = working_streams()
    return handoff_after(Marks(streams if stream is None else [*streams, as_stream(stream)]), value)
