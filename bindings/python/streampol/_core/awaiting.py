"""Wakes asyncio tasks when events are done. Each loop reads one descriptor, however many tasks wait."""

import asyncio
import contextvars
import os
import weakref
from collections.abc import Generator
from typing import Any

from .notifier import Notifier


class _Waker:
    """Only the loop's reader keeps this alive, so the descriptor is closed with the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.notifier: Notifier[asyncio.Future[None]] = Notifier()
        # In an empty context, or the loop would keep that of the first task to wait.
        contextvars.Context().run(loop.add_reader, self.notifier.descriptor, self._wake)

    def _wake(self) -> None:
        for token in self.notifier.take():
            future = self.notifier.pending.pop(token, None)
            if future is not None and not future.done():
                future.set_result(None)


# By the id of the loop.
_wakers: weakref.WeakValueDictionary[int, _Waker] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_wakers.clear)


def wait(event: Any) -> Generator[Any, None, None]:
    """Suspends the running task until the `streampol_event` is done or its GPU has failed."""
    loop = asyncio.get_running_loop()
    waker = _wakers.get(id(loop))
    if waker is None:
        waker = _wakers[id(loop)] = _Waker(loop)
    future = loop.create_future()
    token = waker.notifier.watch(event, future)
    try:
        yield from future.__await__()
    finally:
        waker.notifier.pending.pop(token, None)
