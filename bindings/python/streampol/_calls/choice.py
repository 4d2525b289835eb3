"""Picks the stream that a call runs on: the first of these that applies.

1. The `stream=` argument.
2. The current stream of the input's library, the legacy default stream too.
3. The innermost scope's stream.
4. The policy's stream.

The C library decides between the last two.
"""

from .._core import devices
from .._core.devices import HOST, DeviceLike, device_name
from .._core.operands import PER_THREAD, Operand
from .._core.protocols import read_stream_handle
from .._core.streams import Stream, StreamLike, wrap_handle, wrappers
from .._scopes.current import current, wait_for_calling_task
from .._scopes.strands import running, working_for

# What `stream=` asked for. Another library's stream stays a handle until the array's device is known,
# because the default streams have the same handles on every GPU.
StreamArgument = Stream | int | None


def parse_request(stream: StreamLike) -> Stream | int:
    """Reads a `stream=` argument that is not None, before any library can be given a closed handle."""
    if not isinstance(stream, Stream):
        return read_stream_handle(stream)
    stream._refuse_if_closed()
    return stream


def choose(request: StreamArgument, source: Operand) -> Stream | None:
    """The stream for a call on `source`. None is a host call that finishes before it returns."""
    device = source.layout.device
    if request is None:
        if device == HOST:
            if working_for.get() is not None or running.strand.unknown_task is not None:
                wait_for_calling_task()
            return None
        if source.is_current:
            return wrappers[source.stream, device]
    return stream_on(device, request)


def stream_on(device: int, request: StreamArgument = None) -> Stream:
    """Rules 1, 3 and 4, for an array on `device`."""
    if request is None:
        return current(device)
    if isinstance(request, Stream):
        stream = request
    elif device == HOST:
        raise ValueError("the array is on cpu, but the stream is a CUDA stream: they are different devices")
    elif request <= PER_THREAD or devices.gpu_count() == 1:
        stream = wrappers[request, device]
    else:
        stream = wrap_handle(request)
    if stream._device != device:
        raise ValueError(
            f"an array is on {device_name(device)}, but the call's stream is on {stream.device}: "
            "they are different devices"
        )
    return stream


def current_stream(device: DeviceLike = None) -> Stream:
    """The innermost scope's stream on `device`, else the policy's.

    `device` is "cpu", "cuda", "cuda:1" or 1. None is the current GPU, or "cpu" where there is none.
    """
    return current(devices.parse_device(device))
