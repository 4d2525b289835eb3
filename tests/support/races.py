"""Races whose outcome is certain, on the device that scopes use by default: a GPU if there is one."""

import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import streampol as sp

PATIENCE = 20  # seconds; only a deadlock takes this long
HEAD_START = 0.02  # for a read that nothing holds back


class Race:
    """A write that is held up on one stream, and a read of the same item on another."""

    def __init__(self):
        self._release = lambda: None

    def write(self, stream):
        """Queues the write, behind work that lasts until the race is judged."""
        self._release = self._hold(stream)
        self._hold_ended = stream.record()
        self._fill(stream)
        self._written = stream.record()

    def read(self, stream):
        sp.reduce_into(self.item, self.seen, stream=stream)
        self._read = stream.record()

    def read_by_hand(self, stream):
        """The same with no reduction, which would itself put its stream in order."""
        self._copy(stream)
        self._read = stream.record()

    def is_held(self):
        return not self._hold_ended.query()

    def release(self):
        self._release()

    def judge(self, is_ordered):
        """Checks that the read came after the write, or that it did not. No thread may have waited."""
        if is_ordered:
            time.sleep(HEAD_START)
        else:
            self._read.synchronize()
        assert self.is_held(), "something waited for the stream that was held up"
        self.release()
        self._read.synchronize()
        self._written.synchronize()
        assert self.seen.item() == (1 if is_ordered else 0)


class HostRace(Race):
    def __init__(self):
        super().__init__()
        self.item, self.seen = np.zeros(1, "f4"), np.full(1, -1, "f4")

    def _hold(self, stream):
        gate = threading.Event()
        stream.submit(lambda: gate.wait(PATIENCE))
        return gate.set

    def _fill(self, stream):
        stream.submit(lambda: self.item.fill(1))

    def _copy(self, stream):
        stream.submit(lambda: np.copyto(self.seen, self.item))


class GpuRace(Race):
    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu
        self.item, self.seen = gpu.array([0]), gpu.array([-1])

    def _hold(self, stream):
        return self._gpu.spin(stream, self._gpu.HOLD_SECONDS)

    def _fill(self, stream):
        self._gpu.fill(stream, self.item, 1)

    def _copy(self, stream):
        self.seen.data.copy_from_device_async(self.item.data, 4, self._gpu.as_cupy(stream))


def on_new_thread(function):
    """What `function` returns on another thread. This one has its streams first, so the two differ."""
    sp.current_stream()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result(PATIENCE)


class Payload:
    """Stands for an array. `freed` is set when its last reference goes."""

    def __init__(self):
        self.freed = threading.Event()
        weakref.finalize(self, self.freed.set)
