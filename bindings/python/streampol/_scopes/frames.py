"""Opens a scope: tells the C library what the caller has, and gives its answer to the frameworks."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .. import _native
from .._core import devices
from .._core.cache import Cache
from .._core.devices import HOST, DeviceLike
from .._core.errors import check, type_name
from .._core.protocols import LEGACY, PER_THREAD, read_stream_handle
from .._core.streams import Stream, StreamLike, wrap_handle, wrappers
from .._core.uncompiled import uncompiled
from .._ffi import ffi, lib
from .._libraries.imported import loaded
from . import unknown_tasks
from .current import calling_task, lasting, stream_object, stream_of_task
from .layer import Layer
from .strands import Frame, Strand, borrowing_frames, running_loop, working_for
from .switch import Switch, probes_of

_OUTER_CODES = {
    "order": lib.STREAMPOL_OUTER_ORDER,
    "respect": lib.STREAMPOL_OUTER_RESPECT,
    "ignore": lib.STREAMPOL_OUTER_IGNORE,
}

Observer = Callable[[Stream], None]

# Told of the stream of each scope that opens, unless it is nested and changes nothing: in the whole
# process, and in this context.
observers: list[Observer] = []
local_observers: ContextVar[tuple[Observer, ...]] = ContextVar("streampol observers", default=())


class Request:
    """A scope's arguments, checked. It touches no GPU, because a decorator is made during an import."""

    __slots__ = ("_foreign", "_handle", "device", "is_plain", "is_ptds", "outer", "stream")

    def __init__(self, stream: StreamLike | None, device: DeviceLike, outer: str, is_ptds: bool) -> None:
        if not isinstance(outer, str):
            raise TypeError(f"outer must be a string, not {type_name(outer)}")
        if outer not in _OUTER_CODES:
            raise ValueError(f"unknown outer {outer!r}; the choices are {', '.join(_OUTER_CODES)}")
        if device is not None and device != "cuda":
            devices.parse_device(device)
        self.stream = stream
        self.device = device
        self.outer = outer
        self.is_ptds = is_ptds
        self.is_plain = stream is None and device is None
        self._handle = 0 if stream is None or isinstance(stream, Stream) else read_stream_handle(stream)
        self._foreign: Stream | None = None

    def resolve(self) -> tuple[int, Stream | None]:
        """The device, and the stream if one was given."""
        stream = self.stream
        if self.device is None and isinstance(stream, Stream):
            return stream._device, stream
        device = devices.parse_device(self.device)
        if stream is None or isinstance(stream, Stream):
            return device, stream
        if self._handle > PER_THREAD or device == HOST:
            if self._foreign is None:
                self._foreign = wrap_handle(self._handle, owner=stream)
            return self._foreign._device if self.device is None else device, self._foreign
        return device, wrappers[self._handle, device]  # Every GPU has these handles.


def _make_options(device: int, outer: str, is_ptds: bool, stream: int) -> tuple[Any, int]:
    """A `streampol_scope_options`, and its address."""
    options = ffi.new("streampol_scope_options *")
    options.size = ffi.sizeof("streampol_scope_options")
    options.stream = ffi.cast("streampol_stream *", stream)
    options.device = devices.to_native(device)
    options.outer = _OUTER_CODES[outer]
    options.flags = lib.STREAMPOL_SCOPE_PTDS if is_ptds else 0
    return options, int(ffi.cast("uintptr_t", options))


# For scopes whose caller has no stream of its own, which is most of them.
_constant_options: Cache[tuple[int, str, bool, int], tuple[Any, int]] = Cache(lambda key: _make_options(*key))


def open_scope(owner: object, request: Request, strand: Strand) -> Stream:
    """Opens a scope in `strand`, which is the running one, and returns its stream."""
    if strand.unknown_task is None and (loop := running_loop()) is not strand.loop and loop is not None:
        unknown_tasks.watch(strand, loop)
    depth, num_layers = len(strand.entries), len(strand.layers)
    try:
        stream = _reopen(owner, request, strand) or _open(owner, request, strand)
        for observe in local_observers.get():
            observe(stream)
        for observe in observers:
            observe(stream)
    except BaseException:
        strand.close_down_to(depth)
        if len(strand.layers) > num_layers:
            strand.layers.pop().suspend()
        unknown_tasks.forget_if_done(strand)
        raise
    return stream


# For each GPU: the frameworks and their streams when all were on the legacy one, and the way back there.
_at_rest: dict[int, tuple[list[object], list[Callable[[], object]]]] = {}


def _find_callers(
    strand: Strand, device: int, previous: list[Any], callers: list[Stream]
) -> list[Callable[[], object]]:
    """`previous` is the frameworks, then each one's stream. Returns the calls that put those back."""
    exits, handles = [], set()
    for framework, theirs in zip(previous[0], previous[1:], strict=True):
        exits.append(framework._streampol_exiting(device, theirs))
        handle = framework._streampol_handle(device, theirs)
        handles.add(handle)
        enclosing = strand.find(device)
        if handle != LEGACY and (enclosing is None or handle != enclosing.stream._handle):
            callers.append(wrappers[handle, device]._with_owner(theirs))
    if handles <= {LEGACY}:
        _at_rest[device] = previous, exits
    elif callers and LEGACY in handles:
        callers.append(wrappers[LEGACY, device])  # That framework may be drawn onto a non-blocking stream.
    return exits


def _reopen(owner: object, request: Request, strand: Strand) -> Stream | None:
    """Opens the strand's last outermost scope again, unless something that led to its frame has changed."""
    last_request, frame, options, probes, switches = strand.last_outermost
    if request is not last_request or (strand.task is None and working_for.get() is not None):
        return None
    stream: Stream = frame.stream
    if not _native.scope_would_repeat(0, stream._device, probes):
        return None
    status, native, taken, _ = _native.open_scope(options[1])
    if status or taken != stream._address:
        check(status or _native.close_scope(native))
        return None
    frame.native, frame.exits = native, []
    strand.entries.append((owner, frame, True))
    for enter, leave in switches:
        enter()
        frame.exits.append(leave)
    return stream


@uncompiled  # PyTorch's compiler would put streams of its own in the place of those that this makes.
def _open(owner: object, request: Request, strand: Strand) -> Stream:
    default = devices.default_device() if request.is_plain else None
    device, given = request.resolve() if default is None else (default, None)
    if default == HOST:
        devices.warn_of_old_driver()
    frameworks = () if device == HOST else loaded()
    layer = None
    # A task's layer puts back its streams on one GPU alone, so a scope on another needs one of its own.
    if frameworks and (
        (default is None and device != devices.default_device())
        or (strand.task is not None and not strand.layers[-1].claim(device))
    ):
        devices.require_gpu(device)
        layer = Layer(device)
        layer.resume()
        strand.layers.append(layer)

    previous: list[object] = [frameworks]
    for framework in frameworks:
        previous.append(framework.get_stream(device))
    callers: list[Stream] = []
    at_rest = _at_rest.get(device)
    exits = (
        at_rest[1] if at_rest and at_rest[0] == previous else _find_callers(strand, device, previous, callers)
    )
    if (
        strand.task is None
        and working_for.get() is not None
        and (task := calling_task(strand, device)) is not None
    ):
        # The task's scope counts as enclosing this one.
        if given is None and not request.is_ptds:
            given = stream_of_task(task, device)
        elif (enclosing := task.find(device)) is not None:
            if enclosing.stream._handle != PER_THREAD:
                callers.append(enclosing.stream)
        elif request.is_ptds and request.outer == "order" and (theirs := stream_of_task(task, device)):
            callers.append(theirs)

    borrowed = callers if given is None else [given, *callers]
    key = device, request.outer, request.is_ptds, 0 if given is None else given._address
    if callers:
        options, options_address = _make_options(*key)
        options.caller_streams = _kept = ffi.new("streampol_stream *[]", [each._native for each in callers])
        options.num_caller_streams = len(callers)
    else:
        options, options_address = _constant_options[key]
    status, native, taken, is_outermost = _native.open_scope(options_address)
    if status:
        check(status)
    try:
        known = (
            next((each for each in borrowed if each._address == taken), None)
            if borrowed
            else lasting.get(taken)
        )
        stream = known or stream_object(taken, strand, is_outermost)
        switch = stream._switch
        if switch is None or switch.frameworks is not frameworks:
            switch = stream._switch = Switch(stream, frameworks)
    except BaseException:
        _native.close_scope(native)
        raise
    frame = Frame(native, stream, switch, layer, borrowed)
    strand.entries.append((owner, frame, True))
    if borrowed:
        borrowing_frames.add(frame)
    switches = list(zip(switch.entries, exits, strict=True))
    if is_outermost and request.is_plain and not borrowed and devices.is_device_fixed():
        probes = probes_of(device, frameworks, previous[1:])
        strand.last_outermost = request, frame, (options, options_address), probes, switches
    for enter, leave in switches:
        enter()
        frame.exits.append(leave)
    return stream
