"""Python functions as device functions, kept in memory and in the disk cache.

Importing Numba and compiling take seconds. A process that finds a function on disk does neither.
"""

import base64
import contextlib
import functools
import hashlib
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ._extensions import numba_is_extended
from ._fingerprint import Fingerprint
from ._records import describe, rebuild, widened
from ._seam import capability_of, load_entry, store_entry, type_name
from ._terms import Captured, Function

_MOST_FUNCTIONS = 256
_COMPILER_PACKAGES = ("numba", "llvmlite", "nvidia_nvvm", "nvidia_cuda_nvcc", "nvidia_cuda_nvrtc")

# Beside each function is what its key knows only by id.
known: dict[object, tuple[Function, object]] = {}


def compiled(
    op: Any, arguments: tuple[Any, ...], result: Any, gpu: int, capture: Callable[[Any], Captured]
) -> Function:
    """`result` is None where the function chooses that type."""
    function = getattr(op, "py_func", op)
    if not inspect.isfunction(function):
        if not callable(op):
            raise TypeError(f"op must be an OpKind, a RawOp or a function, not {type_name(op)}")
        function = _calling(op, len(arguments))
    fingerprint = Fingerprint(function, capture)
    types = tuple(widened[each] for each in (*arguments, result) if each is not None)
    key = (tuple(fingerprint.words), types, len(arguments), capability_of(gpu))
    entry = known.get(key)
    if entry is None:
        entry = (_load_or_compile(function, fingerprint, types, len(arguments), gpu), fingerprint.known_by_id)
        if len(known) >= _MOST_FUNCTIONS:
            known.clear()
        known[key] = entry
    return entry[0]


def _calling(built_in: Any, arity: int) -> Any:
    """Numba compiles only Python functions, but they may call such as `max` and `operator.add`."""
    return (lambda a, b: built_in(a, b)) if arity == 2 else (lambda a: built_in(a))


@functools.cache
def _compilers() -> list[object]:
    """Tells one installation of the compilers from another, without importing them."""
    spec = importlib.util.find_spec("numba_cuda")
    if spec is None or spec.origin is None:
        raise ImportError(
            'a Python function as an operator needs numba-cuda: pip install "streampol[compute]"'
        )
    installed = []  # The names of their folders have their versions.
    for folder in sys.path:
        with contextlib.suppress(OSError):
            names = os.listdir(folder or ".")
            installed += sorted(
                name for name in names if name.startswith(_COMPILER_PACKAGES) and name.endswith("-info")
            )
    files = [Path(spec.origin), Path(".numba_config.yaml"), *sorted(Path(__file__).parent.glob("_numba*.py"))]
    roots = [os.environ.get(name, "") for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    files += [Path(root, "nvvm") for root in (*roots, "/usr/local/cuda") if root]
    changed = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files if file.exists()]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return [__version__, sys.version, np.__version__, installed, changed, settings]


def _load_or_compile(
    function: Any, fingerprint: Fingerprint, types: tuple[Any, ...], arity: int, gpu: int
) -> Function:
    """`types` are those of the arguments, and then perhaps the result's."""
    capability = capability_of(gpu)
    key = repr(
        ("Python", _compilers(), capability, arity, [*map(describe, types)], fingerprint.words)
    ).encode()
    name = f"sp_python_{hashlib.sha256(key).hexdigest()[:32]}"
    is_portable = fingerprint.is_portable and not numba_is_extended()
    entry = load_entry(key) if is_portable else None
    if entry:
        description, encoded = json.loads(entry)
        result, pieces = rebuild(description), [base64.b64decode(piece) for piece in encoded]
    else:
        from . import _numba

        result = types[arity] if len(types) > arity else None
        result, pieces = _numba.compile_function(
            function, name, types[:arity], result, fingerprint, capability
        )
        if is_portable and not numba_is_extended():  # Another thread may have extended it meanwhile.
            entry = json.dumps(
                [describe(result), [base64.b64encode(piece).decode() for piece in pieces]]
            ).encode()
            store_entry(key, entry)
    return Function(name, "int", tuple(pieces), None, types[0], result)
