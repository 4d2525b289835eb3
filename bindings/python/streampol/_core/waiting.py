"""Waits that a signal can interrupt.

Python runs signal handlers on the main thread, and only between calls into C. So that thread waits in short
steps, and any other leaves it to the library.
"""

import select
import threading
from typing import Any

from .._ffi import ffi, lib
from .errors import DeferredError, check
from .notifier import Notifier
from .protocols import LEGACY

# A signal that reaches another thread does not end this one's poll.
_MILLISECONDS_BETWEEN_LOOKS = 100


def _takes_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _sleep_until_done(event: Any, done: Any) -> None:
    try:
        notifier: Notifier[None] = Notifier()
    except OSError:  # No descriptor is left, but the caller must still wait.
        check(lib.streampol_event_synchronize(event))
        return
    notifier.watch(event, None)
    poller = select.poll()
    poller.register(notifier.descriptor, select.POLLIN)
    while not done[0]:
        poller.poll(_MILLISECONDS_BETWEEN_LOOKS)
        check(lib.streampol_event_query(event, done))


def wait_for_event(event: Any) -> None:
    """`streampol_event_synchronize`."""
    if not _takes_signals():
        check(lib.streampol_event_synchronize(event))
        return
    done = ffi.new("int *")
    check(lib.sp_event_wait_briefly(event, done))
    if not done[0]:
        _sleep_until_done(event, done)


def _wait_for_work_so_far(stream: Any) -> None:
    event = ffi.new("streampol_event **")
    try:
        check(lib.streampol_stream_record(stream, event))
        wait_for_event(event[0])
    finally:
        lib.streampol_event_release(event[0])


def wait_for_stream(stream: Any, handle: int) -> None:
    """`streampol_stream_synchronize`."""
    if not _takes_signals():
        check(lib.streampol_stream_synchronize(stream))
        return
    done = ffi.new("int *")
    try:
        # An event on the legacy stream is sure to cover the blocking streams' work too.
        if handle != LEGACY:
            check(lib.sp_stream_wait_briefly(stream, done))
    except DeferredError:  # Of earlier work, and so no reason to leave the rest unfinished.
        _wait_for_work_so_far(stream)
        raise
    if not done[0]:
        _wait_for_work_so_far(stream)
        check(lib.streampol_stream_query(stream, done))  # It raises what that work has met.
