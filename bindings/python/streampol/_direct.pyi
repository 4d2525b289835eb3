"""The common reduction calls in C: see ../direct/common.h. `_calls/shortcut.py` connects them."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ._core.streams import Stream, StreamLike

def add_reader(
    library: Literal["numpy", "cupy", "torch"],
    kind: type,
    dtypes: dict[Any, int],
    current_handle: Callable[[int], object] = ...,
    /,
) -> None:
    """Lets calls read arrays of exactly the type `kind`, if this version of the library allows it.

    `dtypes` gives `DType.packed` for the library's types. `current_handle` gives its stream on a GPU: the
    handle, or an object with that as `ptr`. Handle 0 is the legacy stream.
    """

def connect_autograd(
    is_included: int,
    tracing_keys: tuple[int, ...],
    name_tracer: Callable[[], str | None],
    forward_ad: dict[str, Any],
    is_grad_enabled: Callable[[], bool],
    increment_version: Callable[[tuple[Any]], None],
    /,
) -> None:
    """Lends PyTorch's state, before its reader is added.

    `is_included` is 0, or the address of a function that says whether this thread has a dispatch key.
    """

def find_tracer() -> str | None:
    """What `name_tracer` gives. That is not asked if the thread has none of the three `tracing_keys`."""

def connect_streams(
    requested_stream: Callable[[Any, int], Stream],
    streams: tuple[type[Stream], dict[tuple[int, int], Stream]],
    tasks: tuple[list[bool], Callable[[], object], object],
    /,
) -> None:
    """Lends what it takes to choose a call's stream. It comes before any call."""

def make_reduce_into(general: Callable[..., None], doc: str, op_codes: dict[str, int], /) -> Any:
    """A `reduce_into` that leaves what it declines to `general`. A plan needs this call first."""

def snapshot(arrays: tuple[object, ...], /) -> bytes:
    """The arrays' addresses and layouts, or no bytes if they are not plain."""

class CallablePlan:
    def __call__(self, stream: StreamLike | None = None) -> None:
        """Runs `self._planned`, or calls `self._run` if the arrays have changed or the call is not plain."""

class UncompiledCall:
    __wrapped__: Callable[..., Any]
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Calls `self.__wrapped__`, out of the sight of `torch.compile`."""

def open_scope(options: int, /) -> tuple[int, int, int, bool]:
    """`streampol_scope_enter`: the status, the scope, its stream, and whether it is outermost."""

def close_scope(scope: int, /) -> int:
    """`streampol_scope_exit`."""

def scope_would_repeat(scope: int, device: int, probes: list[tuple[Callable[[int], object], Any]], /) -> bool:
    """Whether `scope` is innermost, and each probe has its answer."""

def current_address(device: int, /) -> tuple[int, int]:
    """`streampol_current_stream`: the status and the stream."""

def walk(value: object, rules: dict[type, Callable[[Any], Sequence[object]] | None], /) -> list[object]:
    """`value` and each object that it leads to, less numbers, strings and classes.

    `rules` has, for each type, a function that gives an object's parts, or None for the collector's.
    """

def mark_work(streams: list[int], /) -> int:
    """`streampol_handoff_create`."""

def wait_for_checks() -> None:
    """`streampol_errors_synchronize`, which keeps the GIL unless there is something to wait for."""
