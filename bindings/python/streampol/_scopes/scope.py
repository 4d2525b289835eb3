"""`scope` and `ptds`."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

from .._core.devices import DeviceLike
from .._core.protocols import PER_THREAD
from .._core.streams import Stream, StreamLike
from .._native import scope_would_repeat
from . import unknown_tasks
from .decorators import decorate
from .frames import Request, open_scope
from .strands import Strand, running

Outer = Literal["order", "respect", "ignore"]
Function = TypeVar("Function", bound=Callable[..., Any])

_PLAIN = Request(None, None, "respect", is_ptds=False)
_PLAIN_PTDS = Request(None, None, "order", is_ptds=True)
_ADVICE = "If a generator has a `with` block around a `yield`, decorate the generator with a scope"


class _Scope:
    """Holds only its arguments. What is open is the strand's, so any number of blocks may share one."""

    __slots__ = ("_request",)

    _request: Request

    def __enter__(self) -> Stream:
        strand = running.strand
        if strand.unknown_task is not None:
            unknown_tasks.end_scopes_if_waiting(strand)
        entries, request = strand.entries, self._request
        # A nested scope that changes nothing. It is written out here because each call would show.
        if entries and request.is_plain:
            frame = entries[-1][1]
            stream = frame.stream
            if (not request.is_ptds or stream._handle == PER_THREAD) and scope_would_repeat(
                frame.native, stream._device, frame.probes
            ):
                entries.append((self, frame, False))
                return stream
        return open_scope(self, request, strand)

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        strand = running.strand
        entries = strand.entries
        owner, _, is_own = entries[-1] if entries else (None, None, False)
        if owner is not self or strand.unknown_task is not None:
            self._exit_with_care(strand, kind)
            return
        if is_own:
            strand.close_innermost()
        else:
            entries.pop()
        while entries and entries[-1][0] is None:
            strand.close_innermost()

    def _exit_with_care(self, strand: Strand, kind: type[BaseException] | None) -> None:
        """Leaves a block of an unknown task, or one that is not the innermost."""
        unknown_tasks.end_scopes_if_waiting(strand)
        entries = strand.entries
        depth = max((depth for depth, entry in enumerate(entries) if entry[0] is self), default=None)
        problem = None
        if depth is None:
            problem = f"the scope is not open in this thread or task. {_ADVICE}"
            if unknown_tasks.was_ended_early(self):
                problem = unknown_tasks.SPANNED_AN_AWAIT
        else:
            # It ends when those inside it have. That is harmless if they are all on its stream.
            _, frame, is_own = entries[depth]
            entries[depth] = (None, frame, is_own)
            if any(inner[1].stream != frame.stream for inner in entries[depth + 1 :]):
                problem = f"a scope ended while one inside it, on another stream, was still open. {_ADVICE}"
            try:
                while entries and entries[-1][0] is None:
                    strand.close_innermost()
            finally:
                unknown_tasks.forget_if_done(strand)
        # A cancellation, or the closing of a generator, goes on as it is.
        if problem is not None and (kind is None or issubclass(kind, Exception)):
            raise RuntimeError(problem)

    def __call__(self, function: Function) -> Function:
        return cast(Function, decorate(function, self, self._pin))

    def __copy__(self) -> "_Scope":
        twin = object.__new__(type(self))
        twin._request = self._request
        return twin

    def _pin(self, stream: Stream, may_order: bool) -> "scope":
        return scope(stream, outer="order" if may_order and self._request.outer != "ignore" else "ignore")


def _refuse_bare_decorator(name: str, argument: object) -> None:
    if inspect.isroutine(argument):
        raise TypeError(f"to decorate a function, write @{name}() with its parentheses")


class scope(_Scope):
    """Makes a stream current for streampol, CuPy and PyTorch, in a `with` block or a decorated function.

    Leaving it restores what it changed, and does not wait for the work. It also decorates generators,
    `async def` functions and async generators, which have the stream only while they run.

    Args:
        stream: A `Stream`, or any object with `__cuda_stream__`. By default that of the enclosing scope,
            else the policy's.
        device: "cpu", "cuda", "cuda:1" or 1. By default that of `stream`, else the current GPU, or "cpu"
            where there is none.
        outer: What to do if the caller has a stream other than the legacy default one. "order" uses the
            scope's, after the caller's on entry and before it on exit. "respect" stays on the caller's.
            "ignore" uses the scope's, with no ordering. By default "respect" with no `stream`, and "order"
            with one.
    """

    __slots__ = ()

    def __init__(
        self, stream: StreamLike | None = None, device: DeviceLike = None, outer: Outer | None = None
    ) -> None:
        if stream is None and device is None and outer is None:
            self._request = _PLAIN
        else:
            if not isinstance(stream, Stream):
                _refuse_bare_decorator("scope", stream)
            if outer is None:
                outer = "respect" if stream is None else "order"
            self._request = Request(stream, device, outer, is_ptds=False)


class ptds(_Scope):
    """A `scope` on CUDA's per-thread default stream, or with no GPU on the thread's host stream.

    PyTorch cannot use that stream safely. It runs on its legacy default stream, which CUDA keeps ordered
    with it, so only `scope` lets PyTorch's threads overlap.
    """

    __slots__ = ()

    def __init__(self, outer: Outer = "order") -> None:
        if outer == "order":
            self._request = _PLAIN_PTDS
        else:
            _refuse_bare_decorator("ptds", outer)
            self._request = Request(None, None, outer, is_ptds=True)
