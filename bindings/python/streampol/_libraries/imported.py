"""The libraries whose current stream a scope sets. None of them is imported first."""

import importlib
import os
import sys
import threading
from collections.abc import Callable

from .._core.cache import Cache
from .._core.devices import HOST, default_device
from .._core.errors import type_name
from .framework import Framework

# Libraries that have a file of the same name here, and have yet to be imported.
_awaited: tuple[str, ...] = ("cupy", "torch")
# Replaced, never changed, so that its identity tells whether a library has arrived.
_loaded: tuple[Framework, ...] = ()
_registering = threading.RLock()


def _unlock_after_fork() -> None:
    global _registering
    _registering = threading.RLock()


os.register_at_fork(after_in_child=_unlock_after_fork)


def register_framework(framework: Framework) -> None:
    """Makes every scope on a GPU, from now on, set this library's current stream too."""
    global _loaded
    if not isinstance(framework, Framework):
        raise TypeError(f"expected an instance of streampol.Framework, not {type_name(framework)}")
    with _registering:
        if framework not in _loaded:
            _loaded = (*_loaded, framework)
            _loaded_by_gpu.clear()


def loaded(_gpu: int = 0) -> tuple[Framework, ...]:
    """The adapters of the libraries that are imported now. They are the same for every GPU."""
    for name in _awaited:
        if name in sys.modules:
            _load(name)
    return _loaded


_loaded_by_gpu = Cache(loaded)


def probe_of_loaded() -> Callable[[int], object]:
    """`loaded`, or its equal with no Python frame once no import can change the answer."""
    return loaded if _awaited else _loaded_by_gpu.__getitem__


def _load(name: str) -> None:
    global _awaited
    module = sys.modules.get(name)
    if module is None or getattr(getattr(module, "__spec__", None), "_initializing", False):
        return  # Blocked, or still being imported.
    if default_device() != HOST:
        framework = importlib.import_module(f".{name}", __package__).framework()
        if framework is not None:
            register_framework(framework)
    with _registering:
        _awaited = tuple(other for other in _awaited if other != name)
