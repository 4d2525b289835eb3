"""Keeps a job's result from being overwritten while its reader's work is still queued.

CuPy and PyTorch give freed memory at once to the next array made on the same stream. Another job may be
running there, so as the memory is freed, the stream that made it must first wait for the reader.
"""

import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .._core.protocols import LEGACY, PER_THREAD
from .._core.streams import Stream, wrappers
from .contents import memory_owners_in
from .current import framework_streams
from .marks import pending_work
from .strands import running


class _Guard:
    """The streams on both sides of one allocation. `threads` are the readers'."""

    __slots__ = ("makers", "pointer", "readers", "threads", "watch")

    def __init__(self, owner: Any) -> None:
        self.makers: set[Stream] = set()
        self.readers: set[Stream] = set()
        self.threads: set[int] = set()
        # CuPy's, which other arrays may be built on without being views. It allows no weak reference.
        self.pointer = owner.data if hasattr(getattr(owner, "data", None), "mem") else None
        self.watch = weakref.ref(owner, functools.partial(_end, id(owner), sys.is_finalizing))

    def is_shared(self, known_users: int) -> bool:
        """Whether more arrays than `known_users` use the memory. Each count has ours, and its argument's."""
        if self.pointer is None:
            return False
        return sys.getrefcount(self.pointer) > 2 + known_users or sys.getrefcount(self.pointer.mem) > 2

    def order(self) -> None:
        """Puts the makers after the readers, and after the thread or task that runs now."""
        is_elsewhere = self.threads != {threading.get_ident()}
        streams = [each for each in self.readers if each._handle != PER_THREAD or not is_elsewhere]
        # A failed GPU runs nothing more, and a capture cannot be waited for.
        with contextlib.suppress(RuntimeError):
            for maker in self.makers:
                # The legacy stream waits for another thread's policy stream, and for its default one.
                others = [wrappers[LEGACY, maker._device]] if is_elsewhere else []
                marks = pending_work(streams + others + framework_streams(maker._device))
                if marks and not maker._is_capturing():
                    marks.precede(maker)


# By the id of the owner.
_guards: dict[int, _Guard] = {}
# Those whose memory has outlived its first array. They keep it until `sweep` finds it unused.
lingering: set[_Guard] = set()
# Those that may still run a job.
pools: weakref.WeakSet[Any] = weakref.WeakSet()


def _end(key: int, is_finalizing: Callable[[], bool], _watch: object) -> None:
    if is_finalizing():  # This module may have lost its globals.
        return
    ended = _guards.pop(key)
    if pools and ended.is_shared(known_users=1):
        lingering.add(ended)
    else:
        ended.order()


def sweep() -> None:
    for each in tuple(lingering):
        if not pools or not each.is_shared(known_users=0):
            each.order()
            lingering.discard(each)


def guard(value: object, maker: Stream, more_readers: list[Stream]) -> None:
    """Makes `maker` wait for the caller's streams, and `more_readers`, as GPU memory in `value` is freed."""
    owners = memory_owners_in(value)
    if not owners:
        return
    scopes = [frame.stream for _, frame, _ in running.strand.entries]
    readers = [
        each for each in scopes + framework_streams(maker._device) + more_readers if each._handle > LEGACY
    ]
    for owner in owners:
        known = _guards.get(id(owner))
        if known is None:
            try:
                known = _guards.setdefault(id(owner), _Guard(owner))
            except TypeError:  # It allows no weak reference.
                continue
        known.makers.add(maker)
        known.readers.update(readers)
        known.threads.add(threading.get_ident())
