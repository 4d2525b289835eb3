"""Asks the C library which stream is current, and finds the `Stream` that stands for the answer."""

from .._core.devices import HOST, DeviceLike, default_device, parse_device, to_native
from .._core.errors import check
from .._core.protocols import LEGACY, PER_THREAD
from .._core.streams import Stream, wrappers
from .._ffi import ffi, lib
from .._libraries.imported import loaded
from .._native import current_address, scope_would_repeat
from .strands import Strand, running, running_loop, working_for
from .switch import Probe, probes_of
from .unknown_tasks import end_scopes_if_waiting

# By address: the pool's streams and the per-thread ones, which live as long as the process.
lasting: dict[int, Stream] = {}


def stream_object(address: int, strand: Strand, is_lasting: bool) -> Stream:
    """The `Stream` for a borrowed `streampol_stream`. A scope's own keeps a foreign stream alive."""
    stream = lasting.get(address)
    if stream is not None:
        return stream
    for _, frame, _ in strand.entries:
        if frame.stream._address == address:
            return frame.stream
    stream = Stream._adopt(
        lib.streampol_stream_retain(ffi.cast("streampol_stream *", address)), blocking=is_lasting
    )
    return lasting.setdefault(address, stream) if is_lasting else stream


def current(device: int) -> Stream:
    """The innermost scope's stream on `device`, else the policy's."""
    strand = running.strand
    if strand.unknown_task is not None:
        end_scopes_if_waiting(strand)
    if working_for.get() is not None and (task := calling_task(strand, device)) is not None:
        stream = stream_of_task(task, device)
        if stream is not None:
            return stream
    status, address = current_address(device)
    if status:
        check(status)
    return lasting.get(address) or stream_object(address, strand, not lib.streampol_current_scope())


def current_stream(device: DeviceLike = None) -> Stream:
    """The innermost scope's stream on `device`, else the policy's.

    `device` is "cpu", "cuda", "cuda:1" or 1. None is the current GPU, or "cpu" where there is none.
    """
    return current(parse_device(device))


def calling_task(strand: Strand, device: int) -> Strand | None:
    """The task that this thread works for, unless the thread has a scope of its own on `device`."""
    if strand.task is not None or running_loop() is not None or strand.find(device) is not None:
        return None
    if not strand.entries and lib.streampol_current_scope():
        return None
    task = working_for.get()
    return None if task is None or task.task is None else task


def stream_of_task(task: Strand, device: int) -> Stream | None:
    """What `current` would give in `task`, which another thread runs. None if it has ended."""
    native_task, frame = task.task, task.find(device)
    if frame is not None and frame.stream._handle != PER_THREAD:
        return frame.stream
    if native_task is None:
        return None
    found = ffi.new("streampol_stream **")
    check(lib.streampol_task_get_stream(native_task, to_native(device), found))
    stream = Stream._adopt(found[0])
    return lasting.get(stream._address, stream)


def wait_for_calling_task() -> None:
    """Call before a host call with no stream. The C library waits only for what it knows to be current."""
    strand = running.strand
    if strand.unknown_task is not None:
        end_scopes_if_waiting(strand)
    if working_for.get() is not None and calling_task(strand, HOST) is not None:
        current(HOST).synchronize()


# For each GPU: what tells that every framework is on the legacy stream.
_legacy_probes: dict[int, list[Probe]] = {}


def framework_streams(gpu: int) -> list[Stream]:
    """The frameworks' current streams on `gpu`, less the legacy one and that of the innermost scope."""
    if gpu == HOST or (gpu in _legacy_probes and scope_would_repeat(0, gpu, _legacy_probes[gpu])):
        return []
    frameworks, frame = loaded(), running.strand.find(gpu)
    theirs = [framework.get_stream(gpu) for framework in frameworks]
    owners = {each._streampol_handle(gpu, its): its for each, its in zip(frameworks, theirs, strict=True)}
    if owners.keys() <= {LEGACY} and not running.strand.entries:
        _legacy_probes[gpu] = probes_of(gpu, frameworks, theirs)
    known = LEGACY, frame and frame.stream._handle
    return [wrappers[handle, gpu]._with_owner(its) for handle, its in owners.items() if handle not in known]


def _streams_on(device: int) -> list[Stream]:
    """Every stream of `device` that the caller's next work may go to, less those in order with one."""
    stream = current(device)
    streams = [stream, *framework_streams(device)]
    if device != HOST and not stream._is_blocking():
        handles = (each._streampol_handle(device, each.get_stream(device)) for each in loaded())
        if LEGACY in handles:
            streams.append(wrappers[LEGACY, device])
    return streams


def working_streams() -> list[Stream]:
    """The same for the host, the current GPU and those of the open scopes."""
    devices = {HOST, default_device(), *(entry[1].stream._device for entry in running.strand.entries)}
    return [stream for device in devices for stream in _streams_on(device)]
