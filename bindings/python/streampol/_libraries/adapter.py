"""What streampol needs from an array library."""

import abc
from collections.abc import Callable
from typing import Any

from .._core.dtypes import DType
from .._core.streams import Stream
from .._native import Call, Operand

# The shape, the type and the device of a new array in C order.
Layout = tuple[tuple[int, ...], DType, int]


class Adapter(abc.ABC):
    """Reads and allocates one library's arrays. Its module has `adapter_for(kind: type) -> Adapter`."""

    # For a library whose arrays never change once a user has them: takes what `allocate` gave and the stream,
    # once the work that fills it is queued there, and gives what the user gets.
    publish: Callable[[Any, Stream | None], Any] | None = None

    # For a library with GPU arrays: takes the call's input, a NumPy array, the GPU, and the stream that the
    # caller named or None. Gives a copy on that GPU, in the order of that stream or else the current one.
    upload: Callable[[Any, Any, int, Stream | None], Any] | None = None

    @abc.abstractmethod
    def read(self, array: Any, call: Call, writable: bool, /) -> Operand:
        """Describes `array` as it is now."""

    @abc.abstractmethod
    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        """A new array for the result of reducing `like` on `stream`.

        If the caller `requested` that stream, no wait will order it with the library's current one, so
        an allocator that works in stream order must allocate on it.
        """
