"""Passes a value, with the work that is still making it, to another thread or task."""

from typing import Generic, TypeVar

from .._core.completion import hold
from .._core.devices import HOST
from .._core.streams import Stream, StreamLike, as_stream
from .contents import contents_of
from .current import working_streams
from .frames import local_observers
from .marks import Marks, pending_work

Value = TypeVar("Value")


class _Block:
    """One `with` block of a hand-off, and the streams that may use the value in it."""

    def __init__(self, owner: object, marks: Marks | None, value: object) -> None:
        self.owner, self.marks = owner, marks
        self.kept = contents_of(value)  # The block may take the value apart.
        self.streams: set[Stream] = set()
        self.is_open = True

    def __call__(self, stream: Stream) -> None:
        if self.is_open:  # A child task's context may outlive the block.
            if self.marks:
                self.marks.precede(stream)
            self.streams.add(stream)


class Handoff(Generic[Value]):
    """A value, and the work that was queued when `handoff` was called.

    `with h as value:` orders the caller's streams, and those of scopes opened in the block, after that
    work. The value is then kept alive until the work queued in the block is done. The caller never waits.
    Any thread or task may do this, any number of times.
    """

    __slots__ = ("__weakref__", "_marks", "_value")

    _marks: Marks | None
    _value: Value

    def __init__(self) -> None:
        raise TypeError("a Handoff comes from handoff()")

    def __enter__(self) -> Value:
        block = _Block(self, self._marks, self._value)
        for stream in working_streams():
            block(stream)
        local_observers.set((*local_observers.get(), block))
        return self._value

    def __exit__(self, *_: object) -> None:
        block = self._close_block()
        # With no block, a generator has carried it into another context.
        streams, kept = (block.streams.copy(), block.kept) if block else (working_streams(), [self._value])
        if block:
            block.owner, block.kept = None, []
        for stream in streams:
            # A graph runs at times that only its owner knows, who must therefore keep its arrays alive.
            if stream._device == HOST or not stream._is_capturing():
                hold(stream, kept)

    def _close_block(self) -> _Block | None:
        observers = local_observers.get()
        for block in reversed(observers):
            if isinstance(block, _Block) and block.owner is self and block.is_open:
                block.is_open = False
                local_observers.set(tuple(other for other in observers if other is not block))
                return block
        return None


def handoff_after(marks: Marks | None, value: Value) -> Handoff[Value]:
    made: Handoff[Value] = Handoff.__new__(Handoff)
    made._marks, made._value = marks, value
    return made


def handoff(value: Value, *, stream: StreamLike | None = None) -> Handoff[Value]:
    """Marks the work queued so far, so that another thread or task can use `value` after it.

    That is the work on the caller's current streams, streampol's and the frameworks', and on `stream`.
    """
    streams = working_streams()
    return handoff_after(pending_work(streams if stream is None else [*streams, as_stream(stream)]), value)
