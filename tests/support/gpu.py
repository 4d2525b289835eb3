"""Makes races on a GPU certain. The kernels are CuPy's, so they owe nothing to the library under test.

A stream is anything with `__cuda_stream__`. Call `warm_up` first: loading a kernel may wait for the GPU,
which would hide the race.
"""

import contextlib
import functools
import gc
import itertools

import cupy
import numpy as np
import streampol as sp
from streampol.testing import delay

SOURCE = r"""
__device__ unsigned long long now() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}
extern "C" __global__ void spin(const volatile int *stop, unsigned long long nanoseconds) {
    for (unsigned long long start = now(); !*stop && now() - start < nanoseconds;) {}
}
extern "C" __global__ void fill(float *items, long long count, float value) {
    for (long long i = threadIdx.x; i < count; i += blockDim.x) items[i] = value;
}
"""
SPIN_SECONDS = 0.05
# Ends a hold that the host never releases, because it waits for the GPU by mistake. It is long because the
# driver can stall for seconds while other test processes start their contexts.
HOLD_SECONDS = 15
FLAG_COUNT = 4096

next_flag = itertools.count()


@functools.cache
def kernel(name):
    return module().get_function(name)


@functools.cache
def module():
    return cupy.RawModule(code=SOURCE)


@functools.cache
def stop_flags():
    return np.frombuffer(cupy.cuda.alloc_pinned_memory(4 * FLAG_COUNT), "i4", FLAG_COUNT)


@functools.cache
def observer():
    return side_stream()


def side_stream():
    """A stream that nothing orders with any other, not even the legacy default stream."""
    return cupy.cuda.Stream(non_blocking=True)


def as_cupy(stream):
    return stream if isinstance(stream, cupy.cuda.Stream) else cupy.cuda.Stream.from_external(stream)


def array(values, dtype="f4"):
    """A CuPy array whose values have arrived, so that any stream may read it."""
    result = cupy.asarray(np.asarray(values, dtype))
    cupy.cuda.get_current_stream().synchronize()
    return result


def spin(stream, seconds=SPIN_SECONDS):
    """Keeps `stream` busy for a while. Returns a function that ends the spin early."""
    index = next(next_flag) % FLAG_COUNT
    flag = stop_flags()[index : index + 1]
    flag[0] = 0
    with as_cupy(stream):
        kernel("spin")((1,), (1,), (np.uint64(flag.ctypes.data), np.uint64(seconds * 1e9)))
    return lambda: flag.fill(1)


@contextlib.contextmanager
def held(*streams):
    """Keeps `streams` busy to the end of the block, and fails if anything in it waited for them."""
    stops = [spin(stream, HOLD_SECONDS) for stream in streams]
    marks = [as_cupy(stream).record() for stream in streams]
    try:
        yield
        assert not any(mark.done for mark in marks), "the block waited for a stream that was held"
    finally:
        for stop in stops:
            stop()


def fill(stream, x, value):
    """Queues the filling of the contiguous float32 CuPy array `x`."""
    with as_cupy(stream):
        kernel("fill")((1,), (1024,), (x, np.int64(x.size), np.float32(value)))


def read(stream, x):
    """The first item of the CuPy array `x`, as work queued on `stream` now would see it."""
    with as_cupy(stream):
        return x.get().flat[0]


def peek(x):
    """The first item of `x` at this moment, whatever is still queued."""
    return read(observer(), x)


def capture(stream, call):
    """Captures in the strictest mode, in which an allocation on any thread would end the capture."""
    gc.disable()  # Freeing a graph or an array that an earlier test left in a cycle would end it too.
    stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
    try:
        with stream:
            call()
    finally:
        try:
            graph = stream.end_capture()
        finally:
            gc.enable()
    return graph


def synchronize():
    cupy.cuda.runtime.deviceSynchronize()


def free_bytes():
    synchronize()
    return cupy.cuda.runtime.memGetInfo()[0]


@functools.cache
def warm_up():
    # The driver waits for the GPU when it needs room for more streams, and keeps the room that it has made.
    streams = [side_stream() for _ in range(512)]
    del streams
    out = array([0])
    spin(observer(), 0)
    delay(sp.as_stream(observer()), 0.001)
    for count in (4, 2**20):
        x = array(np.zeros(count))
        fill(observer(), x, 0)
        sp.reduce_into(x, out)
        synchronize()
    peek(out)
