"""Makes a missing hand-off fail every time, instead of once a month.

A race shows when the producer's stream is late and the consumer's is not. Delaying both would hide it, and
nothing says which is which. So a test runs in four rounds, and each stream is delayed in two. For any two
of up to six streams, some round delays the first and not the second. To use the fixture::

    # conftest.py
    pytest_plugins = ["streampol.testing"]

    def test_pipeline(delayed_scopes): ...
"""

import contextlib
import itertools
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from ._core.errors import check
from ._core.streams import Stream, StreamLike, as_stream
from ._ffi import lib
from ._scopes.frames import observers

__all__ = ["ROUNDS", "delay", "delay_scopes"]

ROUNDS = range(4)

# The rounds in which each stream is late, in the order of the streams' first scopes. None includes another.
_LATE_ROUNDS = [(0, 1), (2, 3), (0, 2), (1, 3), (0, 3), (1, 2)]
_LONGEST_SECONDS = 60


def _check_seconds(seconds: float) -> None:
    if not 0 <= seconds <= _LONGEST_SECONDS:
        raise ValueError(f"a delay must be from 0 to {_LONGEST_SECONDS} seconds, not {seconds}")


def delay(stream: StreamLike, seconds: float = 0.1) -> None:
    """Queues work on `stream` that only takes time. The caller does not wait."""
    _check_seconds(seconds)
    check(lib.streampol_stream_delay(as_stream(stream)._native, round(seconds * 1e6)))


class _Delayer:
    def __init__(self, seconds: float, round: int) -> None:
        self._seconds = seconds
        self._turns = itertools.cycle([round in rounds for rounds in _LATE_ROUNDS])
        self._lock = threading.RLock()
        # By a stream's id: when its delays end, or None if it is not late in this round.
        self._ends: dict[int, float | None] = {}

    def __call__(self, stream: Stream) -> None:
        if stream._is_capturing():
            return
        key = stream.id
        with self._lock:
            if key not in self._ends:
                self._ends[key] = 0.0 if next(self._turns) else None
            end, now = self._ends[key], time.monotonic()
            if end is None:
                return
            self._ends[key] = now + self._seconds
        # Topped up rather than added to, so that a thousand scopes do not take a thousand delays.
        delay(stream, self._seconds - min(max(end - now, 0), self._seconds))


@contextlib.contextmanager
def delay_scopes(seconds: float = 0.1, *, round: int = 0) -> Iterator[None]:
    """Delays the streams of scopes, in every thread, as they open. Run the block once for each of ROUNDS.

    Round 0 delays the first stream to get a scope and not the second.
    """
    _check_seconds(seconds)
    if round not in ROUNDS:
        raise ValueError(f"the round must be one of {list(ROUNDS)}, not {round!r}")
    delayer = _Delayer(seconds, round)
    observers.append(delayer)
    try:
        yield
    finally:
        observers.remove(delayer)


if "pytest" in sys.modules:
    import pytest

    @pytest.fixture(params=ROUNDS, ids="round{}".format)
    def delayed_scopes(request: Any) -> Iterator[None]:
        """Runs the test once for each round of `streampol.testing.delay_scopes`."""
        with delay_scopes(round=request.param):
            yield
