"""Runs Python code, and lets go of objects, once an event is done.

One helper thread, started on first use, sleeps on a notifier's descriptor. So no caller waits, and
Python never runs in a driver callback.
"""

import atexit
import contextlib
import ctypes
import os
import select
import sys
import threading
from collections.abc import Callable
from typing import Any

from .._ffi import ffi, lib
from .errors import check, text
from .notifier import Notifier

_CU_STREAM_CAPTURE_MODE_RELAXED = 2
_HELPER_NAME = "streampol-events"
# For calls whose labels are unchecked. They may be queued behind work that never ends.
_PATIENCE_AT_EXIT_MICROSECONDS = 5_000_000


def call_and_report(function: Callable[[], object]) -> None:
    """Calls `function` where no caller could catch its exception, and reports one as a thread would."""
    try:
        function()
    except BaseException as error:
        threading.excepthook(threading.ExceptHookArgs((type(error), error, error.__traceback__, None)))


def _relax_capture_mode() -> None:
    """Lets this thread free GPU memory while another captures a graph. By default that ruins the capture."""
    with contextlib.suppress(OSError, AttributeError):
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(ctypes.c_int(_CU_STREAM_CAPTURE_MODE_RELAXED)))


class _Watcher:
    """The helper thread and what it has yet to do. The thread keeps both alive to the process's end."""

    def __init__(self) -> None:
        self.notifier: Notifier[Callable[[], object]] = Notifier()
        self._progress = threading.Event()
        threading.Thread(target=self._serve, name=_HELPER_NAME, daemon=True).start()

    def drain(self) -> None:
        """Waits for the pending actions and any that they add."""
        while self.notifier.pending:
            self._progress.wait()
            self._progress.clear()

    def _serve(self) -> None:
        poller, pending, is_relaxed = select.poll(), self.notifier.pending, False
        poller.register(self.notifier.descriptor, select.POLLIN)
        while True:
            poller.poll()
            tokens = self.notifier.take()
            if _holds_gpu_memory and not is_relaxed:
                _relax_capture_mode()
                is_relaxed = True
            for token in tokens:
                call_and_report(pending[token])
                del pending[token]
            self._progress.set()


_watcher: _Watcher | None = None
_starting = threading.RLock()
_draining = _exiting = False
_holds_gpu_memory = False


def _is_a_users_daemon() -> bool:
    """Python makes a dummy object for a thread that it did not start, such as a host stream's."""
    thread = threading.current_thread()
    return thread.daemon and thread.name != _HELPER_NAME and not isinstance(thread, threading._DummyThread)


def _running_watcher() -> _Watcher | None:
    """The watcher, or None if the interpreter is too far into its exit to have one."""
    global _watcher
    # A daemon thread that never runs out of work would keep the exit waiting for ever.
    if _exiting or (_draining and _is_a_users_daemon()):
        return None
    if _watcher is None:
        with _starting:
            if _watcher is None:
                try:
                    _watcher = _Watcher()
                except RuntimeError:  # Python starts no thread during its exit.
                    return None
    return _watcher


def when_done(event: Any, action: Callable[[], object]) -> None:
    """Calls `action()` on the helper thread once the `streampol_event` is done or its GPU has failed."""
    watcher = _running_watcher()
    if watcher is not None:
        watcher.notifier.watch(event, action)
    else:
        check(lib.sp_event_wait_aside(event))
        call_and_report(action)


def hold(queue: Any, objects: object) -> None:
    """Keeps `objects` alive until the work queued so far on the `Stream` is done."""
    global _holds_gpu_memory
    stream = queue._native
    if lib.streampol_stream_handle(stream):
        _holds_gpu_memory = True
    event = ffi.new("streampol_event **")
    try:
        check(lib.streampol_stream_record(stream, event))
        when_done(event[0], lambda: objects)
    except BaseException:
        # The work is queued already, so waiting is the only safe way left to let go.
        status = lib.streampol_stream_synchronize(stream)
        if status == lib.STREAMPOL_ERROR_DEFERRED:  # It comes only once.
            check(status)
        raise
    finally:
        lib.streampol_event_release(event[0])


def _finish_before_exit() -> None:
    """Queued work may need the interpreter or its arrays, so it ends first."""
    global _draining, _exiting
    _draining = True
    if _watcher is not None:
        _watcher.drain()
    _exiting = True
    _print_uncollected_errors()


def _print_uncollected_errors() -> None:
    patience = _PATIENCE_AT_EXIT_MICROSECONDS
    while lib.streampol_errors_synchronize_any(patience) == lib.STREAMPOL_ERROR_DEFERRED:
        message = text(lib.streampol_last_error())
        if sys.stderr is not None:
            print(f"streampol.DeferredError was never raised: {message}", file=sys.stderr)
        patience = 0


def _forget_after_fork() -> None:
    global _watcher, _starting
    _watcher, _starting = None, threading.RLock()


atexit.register(_finish_before_exit)
os.register_at_fork(after_in_child=_forget_after_fork)
