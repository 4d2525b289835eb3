"""What a scope needs from a library that has a current stream."""

import abc
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.protocols import LEGACY, read_stream_handle
from .._core.streams import Stream, wrappers


class Framework(abc.ABC):
    """Lets scopes set a library's current stream. Give an instance to `register_framework`.

    The methods are called from any thread, and concern that thread alone. `gpu` is a GPU's number.
    """

    @abc.abstractmethod
    def get_stream(self, gpu: int) -> Any:
        """The library's current stream, as an object with `__cuda_stream__`."""

    @abc.abstractmethod
    def set_stream(self, gpu: int, stream: Any) -> None:
        """Makes `stream` current. It came from `get_stream` or `convert`."""

    def convert(self, stream: Stream) -> Any:
        """The library's own object for `stream`, which is kept for later scopes. By default, `stream`.

        Handle 2 is another stream in each thread. A library that keeps memory by handle must give its
        legacy default stream for that one.
        """
        return stream

    def set_device(self, gpu: int) -> None:  # noqa: B027
        """Makes `gpu` the library's current GPU. By default, does nothing."""

    # The rest is for a library whose streams have no `__cuda_stream__`, or are kept on a stack.

    def _streampol_handle(self, gpu: int, current: Any) -> int:
        """The handle of `current`, which `get_stream` has just given, with LEGACY in place of 0."""
        return read_stream_handle(current)

    def _streampol_entering(self, gpu: int, stream: Any) -> Callable[[], object]:
        """What to call as a scope opens. It is kept for later scopes."""
        return partial(self.set_stream, gpu, stream)

    def _streampol_exiting(self, gpu: int, previous: Any) -> Callable[[], object]:
        """The same as it ends. `previous` was current before it."""
        return partial(self.set_stream, gpu, previous)

    def _streampol_probe(self, stream: Any) -> tuple[Callable[[int], object], object]:
        """A quick question about a GPU, and its answer while `stream` is current there."""
        return self.get_stream, stream

    def _streampol_initial_state(self, stream: Any) -> Any:
        """The state of a task that starts on `stream`."""
        return stream

    def _streampol_resume(self, gpu: int, previous: Any, state: Any) -> None:
        """Puts a task's state in the place of `previous`."""
        if state != previous:
            self.set_stream(gpu, state)

    def _streampol_suspend(self, gpu: int, previous: Any) -> Any:
        """Undoes a resume, and returns the state. `previous` is None if the library arrived since."""
        state = self.get_stream(gpu)
        if previous is None:
            previous = self.convert(wrappers[LEGACY, gpu])
        if state != previous:
            self.set_stream(gpu, previous)
        return state
