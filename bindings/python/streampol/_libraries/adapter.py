"""What streampol needs from an array library."""

import abc
from collections.abc import Callable
from typing import Any

from .._core.operands import Layout, Operand
from .._core.streams import Stream

# Gives the stream that the call runs on if its arrays are on that GPU.
StreamOn = Callable[[int], Stream]


class Adapter(abc.ABC):
    """Reads and allocates one library's arrays. Its module has `adapter_for(kind: type) -> Adapter`."""

    # The library's arrays never change once a user has them.
    immutable = False
    # With no `stream=`, `allocate` needs no stream, and its array needs no `publish`.
    allocates_plainly = False
    # The arrays are PyTorch's, whose autograd must hear of each call. Each is its operand's `owner`.
    has_autograd = False

    @abc.abstractmethod
    def read(self, array: Any, stream_on: StreamOn, writable: bool) -> Operand:
        """Describes `array` as it is now."""

    @abc.abstractmethod
    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        """A new array for the result of reducing `like` on `stream`.

        If the caller `requested` that stream, no wait will order it with the library's current one, so
        an allocator that works in stream order must allocate on it.
        """

    def copy_with_grad(self, array: Any) -> Any:
        """A copy through which a gradient reaches `array` as it is now, or None if it needs none."""
        return None

    def count_write(self, array: Any) -> None:
        """With `has_autograd`: tells autograd that `array` has changed in place."""
        raise NotImplementedError

    def publish(self, result: Any, stream: Stream | None) -> Any:
        """What the user gets, once the work that fills `result` is queued on `stream`."""
        return result
