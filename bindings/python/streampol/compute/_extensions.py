"""Finds out whether anyone has changed what Numba makes of a function that names nothing of theirs.

An `@overload` of `np.hypot`, of `+` or of a method of numbers does that. No fingerprint can stand for one:
Numba freezes its variables at its first use, and may call it from its own code.
"""

import contextlib
import functools
import os
import sys
import types
from pathlib import Path
from typing import Any

from ._fingerprint import LIBRARIES
from .struct import is_struct_class

_OWN = {*LIBRARIES, "streampol"}
_PLUGIN_GROUPS = (b"[numba_extensions]", b"[numba_cuda_extensions]")

# By the id of each of Numba's tables, which last and only grow: how many entries need no second look.
_harmless_entries: dict[int, int] = {}


def numba_is_extended() -> bool:
    """Imports Numba only for a plugin: nothing else can extend it before it is imported."""
    if _has_plugins():
        from . import _numba

        _numba.load_plugins()
    for table in _tables():
        start = _harmless_entries.get(id(table), 0)
        added = table[start:]
        if any(map(_is_extension, added)):
            return True
        _harmless_entries[id(table)] = start + len(added)
    return False


@functools.cache
def _has_plugins() -> bool:
    """Much quicker than `importlib.metadata`."""
    for folder in sys.path:
        names = []
        with contextlib.suppress(OSError):
            names = [name for name in os.listdir(folder or ".") if name.endswith("-info")]
        for name in names:
            with contextlib.suppress(OSError):
                entry_points = Path(folder, name, "entry_points.txt").read_bytes()
                if any(group in entry_points for group in _PLUGIN_GROUPS):
                    return True
    return False


def _tables() -> list[list[Any]]:
    """The lists in the registries of typing, lowering and rewrites. The GPU takes from the CPU's too."""
    registries = {
        id(value): value
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] in ("numba", "numba_cuda")
        for value in list(getattr(module, "__dict__", {}).values())
        if type(value).__name__ in ("Registry", "RewriteRegistry")
    }
    return [
        table
        for registry in registries.values()
        for table in [*vars(registry).values(), *getattr(registry, "rewrites", {}).values()]
        if isinstance(table, list)
    ]


def _is_extension(entry: Any) -> bool:
    """Whether it is foreign code, for a function and for types that are not."""
    if not isinstance(entry, tuple):  # A template or a rewrite.
        codes, subjects = [entry], [getattr(entry, "key", None)]
    elif isinstance(entry[-1], tuple):  # A lowering, which ends with its signature.
        codes, subjects = [entry[0]], [*entry[1:-1], *entry[-1]]
    else:  # A global and its type.
        codes, subjects = [type(entry[1]), *getattr(entry[1], "templates", ())], [entry[0]]
    return any(map(_is_foreign_code, codes)) and not any(map(_is_foreign, subjects))


def _is_foreign(subject: object) -> bool:
    """A function can reach such a thing only through a variable that keeps it out of the disk cache."""
    module = getattr(subject, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] not in _OWN and not is_struct_class(subject)


def _is_foreign_code(code: Any, depth: int = 2) -> bool:
    """Numba wraps what it is given in a class of its own, and there perhaps in a closure."""
    code = getattr(code, "__func__", code)
    if isinstance(code, functools.partial):
        return _is_foreign_code(code.func, depth)
    parts: list[Any] = []
    if isinstance(code, types.FunctionType):
        module = code.__globals__.get("__name__", "")  # `__module__` may have been copied by `wraps`.
        for cell in code.__closure__ or ():
            with contextlib.suppress(ValueError):  # It is empty.
                parts.append(cell.cell_contents)
    elif isinstance(code, type):
        # A template that was made by a call, as an overload's is, has the module of its metaclass.
        module = "numba" if code.__module__ == "abc" else code.__module__
        parts = [part for name, part in vars(code).items() if name != "key"]
    else:
        return False
    if module.partition(".")[0] not in _OWN:
        return True
    return depth > 0 and any(
        _is_foreign_code(part, depth - 1) for part in parts if not isinstance(part, type)
    )
