"""What it takes to make one stream current in every framework, worked out once for each stream."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core.devices import HOST, default_device, is_device_fixed
from .._core.errors import check
from .._core.protocols import PER_THREAD
from .._core.streams import Stream
from .._ffi import ffi
from .._libraries.framework import Framework
from .._libraries.imported import probe_of_loaded
from .._native import close_scope, open_scope

Probe = tuple[Callable[[int], object], Any]

_DEFAULT_OPTIONS = ffi.new("streampol_scope_options *", [ffi.sizeof("streampol_scope_options")])
_DEFAULT_OPTIONS_ADDRESS = int(ffi.cast("uintptr_t", _DEFAULT_OPTIONS))


def _follow_other_gpus(_device: int) -> None:
    """Even a nested scope starts after those that have ended on other GPUs."""
    status, scope, _, _ = open_scope(_DEFAULT_OPTIONS_ADDRESS)
    check(status or close_scope(scope))


def _default_device(_device: int) -> int:
    return default_device()


def _target(framework: Framework, stream: Stream) -> Any:
    """The framework's object for `stream`: the one that it has current, if that is the same stream."""
    current = framework.get_stream(stream._device)
    is_same = PER_THREAD < stream._handle == framework._streampol_handle(stream._device, current)
    return current if is_same else framework.convert(stream)


def probes_of(device: int, frameworks: tuple[Framework, ...], streams: Sequence[Any]) -> list[Probe]:
    """What tells that these are still all the frameworks, and their streams on `device`."""
    probes: list[Probe] = [] if device == HOST else [(probe_of_loaded(), frameworks)]
    return probes + [each._streampol_probe(stream) for each, stream in zip(frameworks, streams, strict=True)]


class Switch:
    """`entries` has a call for each framework, which makes the stream current there.

    While `probe(device) == answer` for each of `probes`, the stream is current everywhere, so a nested
    scope has nothing to do.
    """

    __slots__ = ("entries", "frameworks", "probes")

    def __init__(self, stream: Stream, frameworks: tuple[Framework, ...]) -> None:
        # The frameworks get a copy. They may keep it, and it does not keep this object in a cycle.
        copy = stream._with_owner(stream._owner)
        self.frameworks = frameworks
        targets = [(framework, _target(framework, copy)) for framework in frameworks]
        self.entries = [
            framework._streampol_entering(stream._device, target) for framework, target in targets
        ]
        self.probes: list[Probe] = []
        if stream._device == HOST or not is_device_fixed():
            self.probes.append((_default_device, stream._device))
        self.probes += probes_of(stream._device, frameworks, [target for _, target in targets])
        if stream._device != HOST and not is_device_fixed():
            self.probes.append((_follow_other_gpus, None))
