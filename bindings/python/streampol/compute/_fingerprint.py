"""Says what a Python function means to Numba, which freezes the globals and closure variables that it reads.

A fingerprint is taken for each call, so a variable that has changed since is not missed. But a function that
the user has jitted keeps what Numba froze when it first compiled it.
"""

import dis
import hashlib
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._records import describe
from ._seam import Cache
from ._terms import Captured
from .struct import is_struct_class

# What these packages hold is known by its name, given their versions and unless Numba is extended.
LIBRARIES = {"_operator", "builtins", "cmath", "math", "numba", "numba_cuda", "numpy", "operator"}
_PLAIN = (type(None), bool, int, float, complex, str, bytes)


class _Code(NamedTuple):
    digest: str
    global_names: tuple[str, ...]
    all_names: tuple[str, ...]  # Those of attributes too, and the strings that `getattr` might be given.


def _read_code(code: types.CodeType) -> _Code:
    inner = [_codes[each] for each in code.co_consts if isinstance(each, types.CodeType)]
    constants = [
        None
        if isinstance(each, types.CodeType)
        else sorted(map(repr, each))
        if type(each) is frozenset
        else each
        for each in code.co_consts
    ]
    shape = (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames, code.co_freevars)
    whole = (code.co_code, code.co_names, constants, shape, [each.digest for each in inner])
    own_globals = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    own_names = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    return _Code(
        hashlib.sha256(repr(whole).encode()).hexdigest(),
        tuple(sorted(own_globals.union(*(each.global_names for each in inner)))),
        tuple(sorted(own_names.union(*(each.all_names for each in inner)))),
    )


_codes: Cache[types.CodeType, _Code] = Cache(_read_code)


def is_device_array(value: object) -> bool:
    return not isinstance(value, (type, types.ModuleType)) and hasattr(value, "__cuda_array_interface__")


def _variables(function: Any) -> dict[str, Any]:
    """The globals and the closure variables that it, or a function inside it, reads."""
    code, scope = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    found = {f"global {name}": scope[name] for name in _codes[code].global_names if name in scope}
    return found | {name: cell.cell_contents for name, cell in cells}


class Fingerprint:
    """`words` differ between any two functions that might compile differently."""

    def __init__(self, function: Any, capture: Callable[[Any], Captured]) -> None:
        """`capture` is called for each GPU array that the function reads."""
        self.words: list[object] = []
        self.is_portable = True  # Whether they mean the same in another process.
        self.structs: list[Any] = []
        self._capture = capture
        self.known_by_id: list[object] = []
        self._seen: dict[object, int] = {}
        # By name, with "global " before a global's.
        self.variables = {
            name: capture(value) if is_device_array(value) else value
            for name, value in _variables(function).items()
        }
        self._add_function(function, self.variables)

    def _is_new(self, thing: object) -> bool:
        is_new = thing not in self._seen
        self.words.append(self._seen.setdefault(thing, len(self._seen)))
        return is_new

    def _add_function(self, function: Any, variables: dict[str, Any]) -> None:
        if self._is_new(function):
            code = _codes[function.__code__]
            self.words.append((code.digest, tuple(variables)))
            self._add((function.__defaults__, *variables.values()), code.all_names)

    def _add(self, value: Any, names: tuple[str, ...]) -> None:
        if type(value) in _PLAIN or isinstance(value, (np.dtype, Captured)):
            self.words.append(repr(value))
        elif isinstance(value, (np.generic, np.ndarray)):
            self.words.append((repr(value.dtype), value.shape, value.ndim == 0 and type(value).__name__))
            self.words.append(hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, tuple):
            self.words.append((len(value), getattr(value, "_fields", None)))
            for item in value:
                self._add(item, names)
        elif is_struct_class(value):
            self.words.append(repr(describe(value.dtype)))
            self.structs.append(value)
        elif isinstance(value, types.ModuleType):
            self._add_module(value, names)
        elif is_device_array(value):  # Not the function's own, so its address becomes part of the code.
            interface = value.__cuda_array_interface__
            self.words.append(
                repr([interface.get(key) for key in ("data", "shape", "strides", "typestr", "descr")])
            )
            self._capture(value)
            self.is_portable = False
        elif isinstance(getattr(value, "py_func", value), types.FunctionType) and not _is_of_library(value):
            # Two processes may give two such functions one symbol, so their code must not meet.
            self.is_portable = False
            is_fixed = not getattr(value, "_can_compile", True)  # It was given its signatures.
            self.words.append(repr((getattr(value, "targetoptions", None), is_fixed and value.signatures)))
            helper = getattr(value, "py_func", value)
            self._add_function(helper, _variables(helper))
        elif _is_of_library(value):
            self.words.append((getattr(value, "__module__", "numpy"), value.__name__))
        else:
            self.words.append(id(value))
            self.known_by_id.append(value)
            self.is_portable = False

    def _add_module(self, module: types.ModuleType, names: tuple[str, ...]) -> None:
        self.words.append(("module", module.__name__))
        if module.__name__.partition(".")[0] not in LIBRARIES and self._is_new((module, names)):
            for name in names:  # As Numba does, this asks a module's `__getattr__` too.
                self._add(getattr(module, name, None), names)


def _is_of_library(value: Any) -> bool:
    """Whether it is a function or a class of one of the libraries."""
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    module = str(getattr(value, "__module__", ""))
    # `functools.wraps` gives anyone's function the names of a library's.
    named = getattr(sys.modules.get(module), "__dict__", {}).get(getattr(value, "__name__", None))
    return module.partition(".")[0] in LIBRARIES and named is value
