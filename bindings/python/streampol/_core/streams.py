"""Streams: ordered queues of work on one device."""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from .._ffi import ffi, lib
from . import devices
from .cache import Cache
from .completion import call_and_report, hold
from .devices import HOST, DeviceLike
from .errors import check, type_name
from .events import Event
from .handles import owning
from .protocols import PER_THREAD, read_stream_handle
from .waiting import wait_for_stream

# As a device number, this makes the library ask the driver.
_ASK_DRIVER = -1
_PRIORITIES = range(-(2**31), 2**31)


class StreamLike(Protocol):
    """A `Stream`, or another library's stream."""

    @property
    def __cuda_stream__(self) -> object: ...


class Stream:
    """An ordered queue of work: a blocking CUDA stream, or a queue with a thread on the host.

    `device` is "cpu", "cuda", "cuda:1" or 1. None is the current GPU, or "cpu" where there is none. A
    lower `priority` is more urgent; the host ignores it. `name` is for Nsight and the log. Work that is
    queued still runs after the last reference to its stream has gone.
    """

    __slots__ = (
        "__weakref__",
        "_address",
        "_blocking",
        "_device",
        "_for_cupy",
        "_handle",
        "_native",
        "_owner",
        "_switch",
    )

    _for_cupy: Any  # Set by _libraries/cupy.py, at its first need.

    def __init__(self, device: DeviceLike = None, priority: int = 0, *, name: str | None = None) -> None:
        priority = operator.index(priority)
        if priority not in _PRIORITIES:
            raise ValueError(f"the priority {priority} does not fit in 32 bits")
        created = ffi.new("streampol_stream **")
        check(lib.streampol_stream_create(devices.to_native(devices.parse_device(device)), priority, created))
        self._bind(created[0], blocking=True)
        if name is not None:
            self.set_name(name)

    @classmethod
    def _adopt(cls, native: Any, *, blocking: bool = False) -> "Stream":
        """Takes over a reference to a `streampol_stream`. `blocking` says that it is known to be so."""
        stream = cls.__new__(cls)
        stream._bind(native, blocking)
        return stream

    def _bind(self, native: Any, blocking: bool) -> None:
        self._native = owning(native, lib.streampol_stream_release)
        self._address = int(ffi.cast("uintptr_t", native))  # For the C code of _native.
        device = lib.streampol_stream_device(native)
        self._device = devices.from_dlpack(device.device_type, device.device_id)
        self._handle = int(ffi.cast("uintptr_t", lib.streampol_stream_handle(native)))
        self._blocking = blocking
        self._owner: object = None  # It keeps a borrowed handle alive.
        self._switch: Any = None  # See _scopes/switch.py.

    def _with_owner(self, owner: object) -> "Stream":
        """The same stream, keeping `owner` alive."""
        stream = Stream.__new__(Stream)
        stream._native, stream._device, stream._handle = self._native, self._device, self._handle
        stream._blocking, stream._owner, stream._switch = self._blocking, owner, None
        stream._address = self._address
        return stream

    def _refuse_if_closed(self) -> None:
        """Only a borrowed stream can be."""

    def _traits(self) -> int:
        """The `streampol_stream_trait` bits that hold now."""
        traits = ffi.new("uint32_t *")
        check(lib.streampol_stream_get_traits(self._native, traits))
        return int(traits[0])

    def _is_capturing(self) -> bool:
        return bool(self._traits() & lib.STREAMPOL_STREAM_CAPTURING)

    def _is_blocking(self) -> bool:
        return self._blocking or bool(self._traits() & lib.STREAMPOL_STREAM_BLOCKING)

    @property
    def id(self) -> int:
        """Equal for the same stream, and never reused in the process."""
        return int(lib.streampol_stream_id(self._native))

    @property
    def device(self) -> str:
        """The stream's device: "cpu" or "cuda:N"."""
        return devices.device_name(self._device)

    @property
    def handle(self) -> int | None:
        """The `CUstream`, with 1 for the legacy default stream. None for a host stream."""
        return self._handle or None

    def __cuda_stream__(self) -> tuple[int, int]:
        if self._device == HOST:
            raise TypeError("a host stream has no CUDA handle to give through __cuda_stream__")
        return 0, self._handle

    def to_numba(self) -> Any:
        """Numba's object for this stream, to pass to its kernels and copies. It keeps the stream alive."""
        if self._device == HOST:
            raise TypeError("a host stream has no CUDA handle to give to Numba")
        from numba import cuda

        with cuda.gpus[self._device]:
            external = cuda.external_stream(self._handle)
        external.streampol_stream = self
        return external

    def set_name(self, name: str) -> None:
        """Names the stream in the log and, through NVTX, in Nsight."""
        if not isinstance(name, str):
            raise TypeError(f"a stream's name must be a string, not {type_name(name)}")
        if "\0" in name:
            raise ValueError(f"the name {name!r} has a null character")
        check(lib.streampol_stream_set_name(self._native, name.encode(errors="backslashreplace")))

    def query(self) -> bool:
        """Whether all queued work has run."""
        done = ffi.new("int *")
        check(lib.streampol_stream_query(self._native, done))
        return bool(done[0])

    def synchronize(self) -> None:
        """Waits for the work queued so far. Ctrl-C ends the wait, and leaves the work as it is."""
        wait_for_stream(self._native, self._handle)

    def record(self) -> Event:
        """An event that marks the work queued so far."""
        event = ffi.new("streampol_event **")
        check(lib.streampol_stream_record(self._native, event))
        return Event._adopt(event[0])

    def wait(self, event_or_stream: Event | StreamLike) -> None:
        """Makes later work wait for an event, or for a stream's work so far. The caller does not wait."""
        if isinstance(event_or_stream, Event):
            check(lib.streampol_stream_wait_event(self._native, event_or_stream._native))
        else:
            other = as_stream(event_or_stream)
            check(lib.streampol_stream_wait_stream(self._native, other._native))

    def submit(self, fn: Callable[[], object]) -> None:
        """Host streams only: calls `fn()` in order, on the stream's thread. Later work waits for it.

        An exception goes to `threading.excepthook`, and the stream carries on.
        """
        if not callable(fn):
            raise TypeError(f"submit needs a callable, not {type_name(fn)}")
        job = ffi.new_handle(fn)
        status = lib.STREAMPOL_OK
        try:
            status = lib.streampol_stream_submit(self._native, lib.sp_run_job, job)
        finally:  # Also after a KeyboardInterrupt, which is raised as the call returns.
            if status == lib.STREAMPOL_OK:
                hold(self, job)
        check(status)

    def _identity(self) -> tuple[int, int]:
        # The driver cannot be asked for a capturing stream's id, but a live handle is unique too.
        return self._device, self._handle or self.id

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Stream) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        name = f"id {self.id}" if self._device == HOST else f"handle {self._handle:#x}"
        return f"<streampol.Stream on {self.device}, {name}>"


class _BorrowedStream(Stream):
    """Asks its owner for the handle before each use: the driver may crash on one that was closed."""

    __slots__ = ("_wrapper",)

    def __init__(self, wrapper: Stream, owner: object) -> None:
        self._wrapper, self._owner, self._switch = wrapper, owner, None
        self._device, self._handle, self._blocking = wrapper._device, wrapper._handle, wrapper._blocking

    def _refuse_if_closed(self) -> None:
        if read_stream_handle(self._owner) != self._handle:
            raise ValueError(f"the stream is closed: its {type_name(self._owner)} no longer has that handle")

    def _open_wrapper(self) -> Stream:
        self._refuse_if_closed()
        return self._wrapper

    @property
    def _native(self) -> Any:
        return self._open_wrapper()._native

    @property
    def _address(self) -> int:  # type: ignore[override]
        return self._open_wrapper()._address

    @property
    def handle(self) -> int | None:
        return self._open_wrapper().handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return self._open_wrapper().__cuda_stream__()

    def to_numba(self) -> Any:
        self._refuse_if_closed()
        return super().to_numba()


def _run_job(job: Any) -> None:
    call_and_report(ffi.from_handle(job))


ffi.def_extern(name="sp_run_job")(_run_job)


def wrap_handle(handle: int, gpu: int = _ASK_DRIVER, owner: object = None) -> Stream:
    """A `Stream` for a `CUstream` that stays its owner's."""
    wrapped = ffi.new("streampol_stream **")
    check(lib.streampol_stream_wrap((lib.STREAMPOL_DEVICE_CUDA, gpu), ffi.cast("void *", handle), wrapped))
    stream = Stream._adopt(wrapped[0], blocking=handle == PER_THREAD)
    return stream if owner is None else _BorrowedStream(stream, owner)


# By (handle, GPU). A wrapper holds only those two, so it stays right when the driver reuses a handle.
wrappers: Cache[tuple[int, int], Stream] = Cache(lambda key: wrap_handle(*key), capacity=256)


def borrow_stream(stream: StreamLike, device: int) -> Stream:
    """Another library's stream, for one call on `device`. The default streams' handles are every GPU's."""
    handle = read_stream_handle(stream)
    if device == HOST:
        raise ValueError("the array is on cpu, but the stream is a CUDA stream: they are different devices")
    return (
        wrappers[handle, device] if handle <= PER_THREAD or devices.gpu_count() == 1 else wrap_handle(handle)
    )


def as_stream(obj: StreamLike) -> Stream:
    """Borrows another library's stream through `__cuda_stream__`, and keeps it alive."""
    return obj if isinstance(obj, Stream) else wrap_handle(read_stream_handle(obj), owner=obj)
