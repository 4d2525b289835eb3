"""A thread pool whose jobs are handed off in both directions."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from .._core.completion import hold
from .._core.devices import HOST, default_device, device_name, is_device_fixed
from .._core.streams import Stream
from .._native import scope_would_repeat, wait_for_checks
from . import reuse
from .contents import contents_of
from .current import current, framework_streams, working_streams
from .handoff import handoff_after
from .marks import Marks, pending_work
from .scope import scope
from .strands import running, running_loop
from .unknown_tasks import current_task

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@functools.cache
def _scope_on(device: int) -> scope:
    return scope() if is_device_fixed() else scope(device=device_name(device))


class _Job:
    """The streams on both sides of one call.

    Threads take turns on cold caches, so each Python call here costs a small model's request half a percent.
    """

    __slots__ = ("_earlier", "_last_marks", "device", "marks", "stream", "submitters")

    def __init__(self, last_marks: dict[object, Marks | None]) -> None:
        self.device = default_device()
        # `run_in_executor` asks for the result in a callback, on behalf of its task.
        self.submitters = working_streams() if running_loop() is not None else []
        self._earlier = pending_work(self.submitters or framework_streams(self.device))
        self._last_marks = last_marks
        self.stream: Stream | None = None
        self.marks: Marks | None = None

    def run(self, function: Callable[..., Result], args: Any, kwargs: Any) -> Result:
        # The job may take its arguments apart. A closure or a method may lead to the whole program.
        bound = (function.args, function.keywords) if isinstance(function, functools.partial) else None
        kept = function, contents_of((args, kwargs, bound))
        device, left_current = self.device, []
        try:
            with _scope_on(device) as self.stream:
                frame = running.strand.entries[-1][1]
                try:
                    if self._earlier is None:
                        return function(*args, **kwargs)
                    with handoff_after(self._earlier, None):
                        return function(*args, **kwargs)
                finally:
                    if not scope_would_repeat(frame.native, device, frame.probes):
                        left_current = framework_streams(device)
        finally:  # After the scope, by when a short job's work is done.
            marks = self.marks = self._last_marks[threading.get_ident(), device] = pending_work(left_current)
            if marks:
                for stream in map(current, {HOST, device}):
                    marks.precede(stream)
                    hold(stream, kept)
            wait_for_checks()


class _JobFuture(Future[Result]):
    _job: _Job
    _result: Result
    _exception: BaseException | None

    def result(self, timeout: float | None = None) -> Result:
        """The job's result. The caller's streams are put after the job's work; the caller is not."""
        try:
            self.exception(timeout)
            self._order_caller()
            return super().result()
        finally:
            del self  # Or a job's exception would keep itself, and its arrays, in a cycle.

    def _get_snapshot(self) -> Any:
        """From Python 3.15 on, asyncio reads a future through this, and not through `result`."""
        if self.done() and not self.cancelled():
            self._order_caller()
        return super()._get_snapshot()  # type: ignore[misc]

    def _order_caller(self) -> None:
        job = self._job
        if job.stream is None:
            return
        submitters = job.submitters if job.submitters and running_loop() and current_task() is None else []
        if job.marks:
            for stream in working_streams() + submitters:
                job.marks.precede(stream)
        if job.device != HOST and self._exception is None:
            reuse.guard(self._result, job.stream, submitters)


class Executor(ThreadPoolExecutor):
    """A `ThreadPoolExecutor` that runs each job in a scope, after the work that its submitter had queued.

    A future's `result()` puts the caller's streams after the job's work, and `shutdown()` puts them after
    that of every job. Neither waits for that work. A job's arguments live until it is done. A job that
    reduces by keys or offsets ends once those are checked, so that its future has the error.

    It takes the arguments of `ThreadPoolExecutor`, such as `max_workers`.
    """

    __module__ = "streampol"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._last_marks: dict[object, Marks | None] = {}
        reuse.pools.add(self)

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        """Runs `fn` in a scope on the caller's GPU, after the caller's queued work. Returns its future."""
        if reuse.lingering:
            reuse.sweep()
        job = _Job(self._last_marks)
        future: Any = super().submit(job.run, fn, args, kwargs)
        # The pool's own future, so that cancelling, `wait` and `as_completed` need no go-between.
        future.__class__, future._job = _JobFuture, job
        ordered: Future[Result] = future
        return ordered

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more jobs. With `wait`, puts the caller's streams after the work of every job."""
        super().shutdown(wait, cancel_futures=cancel_futures)
        if wait:
            reuse.pools.discard(self)
        reuse.sweep()
        if wait and any(self._last_marks.values()):
            for stream in working_streams():
                for marks in filter(None, self._last_marks.values()):
                    marks.precede(stream)
