"""Tasks: code that runs in steps, with scopes and current streams that are its own."""

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .._core.config import config
from .._core.devices import HOST, default_device
from .._core.errors import check
from .._core.handles import owning
from .._core.protocols import LEGACY
from .._core.streams import wrappers
from .._ffi import ffi, lib
from .._libraries.imported import loaded
from .current import framework_streams
from .layer import Layer
from .marks import pending_work
from .strands import Strand, running, running_loop, tasks_seen, working_for
from .unknown_tasks import end_scopes_if_waiting

Result = TypeVar("Result")


class Task(Strand):
    """A `streampol_task`, until `end`. It starts on its creator's GPU, after its creator's queued work."""

    __slots__ = ("_has_begun", "_inherits", "_is_running")

    def __init__(self, inherits: bool) -> None:
        """If it `inherits`, its frameworks start on its first caller's streams, and not on the loop's, and
        its deferred errors are its caller's.
        """
        super().__init__()
        tasks_seen[:] = [True]
        self._inherits = inherits
        self._has_begun = self._is_running = False
        created = ffi.new("streampol_task **")
        check(lib.streampol_task_create(created))
        self.task = owning(created[0], lib.streampol_task_release)
        gpu = default_device() if loaded() else HOST
        self.layers.append(Layer(None if gpu == HOST else gpu))

    def step(self, function: Callable[..., Result], *arguments: object) -> Result:
        """Calls `function` as the task. The caller's scopes and streams are hidden meanwhile."""
        outer = running.strand
        if outer.unknown_task is not None:
            end_scopes_if_waiting(outer)
        self.loop = running_loop()
        if not self._has_begun:
            self._has_begun = True
            if not self._inherits and outer.task is not None and outer.loop is self.loop:
                self.layers[0].start_beside(outer.layers)  # An eager task starts inside its parent's step.
        elif self.task is None:  # It has ended, and the coroutine will say so.
            return function(*arguments)
        # The tasks that streampol does not know would all share their thread's.
        if self._inherits and (self.loop is None or outer.loop is self.loop):
            check(lib.streampol_task_share_errors(self.task))
        # In no local variable, where a traceback would keep it, and its lease, past the end.
        check(lib.streampol_task_enter(self.task))
        token = working_for.set(self)
        try:
            running.strand, self._is_running = self, True
            for layer in self.layers:
                layer.resume()
            try:
                return function(*arguments)
            finally:
                for layer in self.layers[::-1]:
                    layer.suspend()
        finally:
            running.strand, self._is_running = outer, False
            working_for.reset(token)
            check(lib.streampol_task_leave(self.task))

    def end(self) -> None:
        """Ends the scopes that are still open, and gives the task's streams back to the pool."""
        if self._is_running:  # A step was refused because another is under way.
            return
        try:
            if self.entries:
                self.step(self.close_down_to, 0)
        finally:
            self.task = None  # A worker that is using it has a reference of its own.
            self.layers.clear()


class Stepped(Coroutine[Any, Any, Result]):
    """Stands in for a coroutine, and passes each of its steps to `step`. Calls `end` after the last."""

    __slots__ = ("_coroutine", "_end", "_step")

    def __init__(self, coroutine: Any, step: Callable[..., Any], end: Callable[[], None] | None) -> None:
        self._coroutine = coroutine
        self._step = step
        self._end = end

    def send(self, value: object = None) -> Any:
        try:
            return self._step(self._coroutine.send, value)
        except BaseException:
            self._finish()
            raise

    __next__ = send

    def throw(self, *error: Any) -> Any:
        try:
            return self._step(self._coroutine.throw, *error)
        except BaseException:
            self._finish()
            raise
        finally:
            del error  # Or the exception would keep itself, and the task's arrays, in a cycle.

    def close(self) -> None:
        try:
            self._step(self._coroutine.close)
        finally:
            self._finish()

    def _finish(self) -> None:
        if self._end is not None:
            self._end()

    def __await__(self) -> Any:
        return self

    __iter__ = __await__

    def __getattr__(self, name: str) -> Any:
        # asyncio and debuggers read cr_frame, cr_code, __qualname__ and the like.
        return getattr(self._coroutine, name)


def _order_legacy_stream() -> None:
    """A child's frameworks start there, and CUDA does not order it with its parent's non-blocking streams."""
    if not loaded() or (gpu := default_device()) == HOST:
        return
    frame = running.strand.find(gpu)
    ordered = lib.STREAMPOL_STREAM_BLOCKING | lib.STREAMPOL_STREAM_CAPTURING
    for stream in framework_streams(gpu) + ([frame.stream] if frame and not frame.stream._blocking else []):
        is_unordered = not stream._traits() & ordered and config()["ordering"] == "host"
        if is_unordered and (marks := pending_work([stream])):
            marks.precede(wrappers[LEGACY, gpu])


def as_task(coroutine: Coroutine[Any, Any, Result]) -> Stepped[Result]:
    """`coroutine`, run as a task of its own."""
    _order_legacy_stream()
    task = Task(inherits=False)
    return Stepped(coroutine, task.step, task.end)
