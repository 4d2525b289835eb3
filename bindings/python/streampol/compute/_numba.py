"""Compiles a Python function to LTO-IR with numba-cuda, as a C function that takes pointers."""

import keyword
import threading
import types as python_types
import weakref
from typing import Any

from numba import cuda
from numba.cuda import extending, types
from numba.cuda.core import entrypoints

from .. import CompileError
from ._fingerprint import Fingerprint
from ._numba_types import StandIn, dtype_of, numba_type, numpy_as_numba_expects, tag_of
from ._records import widened
from ._terms import Captured

_lock = threading.Lock()
_known_structs: weakref.WeakSet[Any] = weakref.WeakSet()


def _check_fits(kind: Any, dtype: Any) -> None:
    is_tuple = isinstance(kind, types.BaseTuple)
    if is_tuple and len(kind) == len(dtype.names or ()) > 0:
        for field, name in zip(kind, dtype.names, strict=True):
            _check_fits(field, dtype[name])
    elif is_tuple or dtype.names or dtype_of(kind).kind == "c" != dtype.kind:
        raise TypeError(f"a value of {kind} cannot become one of {dtype}")


def _convert(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    if not dtype.names:
        return context.cast(builder, value, kind, numba_type(dtype))
    fields = [
        _convert(context, builder, builder.extract_value(value, i), kind[i], dtype[i])
        for i in range(len(kind))
    ]
    return context.make_tuple(builder, numba_type(dtype), fields)


def _field_pointer(context: Any, builder: Any, pointer: Any, offset: int, dtype: Any) -> Any:
    moved = builder.gep(pointer, [context.get_constant(types.int64, offset)])
    return builder.bitcast(moved, context.get_data_type(numba_type(dtype)).as_pointer())


def _load(context: Any, builder: Any, pointer: Any, dtype: Any, offset: int = 0) -> Any:
    if not dtype.names:
        place = _field_pointer(context, builder, pointer, offset, dtype)
        return context.unpack_value(builder, numba_type(dtype), place)
    fields = [
        _load(context, builder, pointer, dtype[name], offset + dtype.fields[name][1]) for name in dtype.names
    ]
    return context.make_tuple(builder, numba_type(dtype), fields)


def _store(context: Any, builder: Any, pointer: Any, value: Any, dtype: Any, offset: int = 0) -> None:
    if not dtype.names:
        place = _field_pointer(context, builder, pointer, offset, dtype)
        context.pack_value(builder, numba_type(dtype), value, place)
    for i, name in enumerate(dtype.names or ()):
        field = builder.extract_value(value, i)
        _store(context, builder, pointer, field, dtype[name], offset + dtype.fields[name][1])


def _reader(dtype: Any) -> Any:
    def read(typing_context: Any, pointer: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _load(context, builder, arguments[0], dtype)

        return numba_type(dtype)(pointer), emit

    return extending.intrinsic(read)


def _writer(result: Any, written: list[Any]) -> Any:
    """Where `result` is None the value keeps its type. Either way that type is added to `written`."""

    def write(typing_context: Any, pointer: Any, value: Any) -> Any:
        dtype = dtype_of(value) if result is None else result
        _check_fits(value, dtype)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            written.append(dtype)
            converted = _convert(context, builder, arguments[1], signature.args[1], dtype)
            _store(context, builder, arguments[0], converted, dtype)
            return context.get_constant(types.int32, 0)

        return types.int32(pointer, value), emit

    return extending.intrinsic(write)


def _teach_constructor(struct: Any) -> None:
    """Makes `struct(...)` work in device code, with each value converted to its field's type."""
    dtype = widened[struct.dtype]

    def build(typing_context: Any, fields: Any) -> Any:
        _check_fits(fields, dtype)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _convert(context, builder, arguments[0], signature.args[0], dtype)

        return numba_type(dtype)(fields), emit

    # Numba matches arguments by the signature of a real function. Its name becomes part of a symbol.
    names = ", ".join(f"{name}_" if keyword.iskeyword(name) else name for name in dtype.names)
    maker = f"make_{tag_of(dtype)}"
    scope = {"__name__": __name__, "_build": extending.intrinsic(build)}
    exec(f"def {maker}({names}): return _build(({names},))\ndef choose({names}): return {maker}", scope)
    extending.overload(struct)(scope["choose"])


def _renamed(function: Any, name: str, variables: dict[str, Any]) -> Any:
    """A copy whose symbol is its own in any process, and which holds nothing but `variables`."""
    variables = {
        each: StandIn(value) if isinstance(value, Captured) else value for each, value in variables.items()
    }
    scope = {each.removeprefix("global "): value for each, value in variables.items() if " " in each}
    scope["__name__"] = function.__module__
    cells = tuple(python_types.CellType(variables[each]) for each in function.__code__.co_freevars)
    copy = python_types.FunctionType(function.__code__, scope, None, function.__defaults__, cells)
    copy.__qualname__ = f"{function.__name__}_{name}"
    return copy


def load_plugins() -> None:
    """As Numba does before it first compiles."""
    with _lock, numpy_as_numba_expects():
        entrypoints.init_all()


def compile_function(
    function: Any,
    name: str,
    arguments: tuple[Any, ...],
    result: Any,
    fingerprint: Fingerprint,
    capability: tuple[int, int],
) -> tuple[Any, list[bytes]]:
    """The result's type, and LTO-IR for `int name(void *argument, ..., void *result)`."""
    written: list[Any] = []
    op = cuda.jit(_renamed(function, name, fingerprint.variables), device=True)
    read, write = _reader(arguments[0]), _writer(result, written)

    def unary(a: Any, out: Any) -> Any:
        return write(out, op(read(a)))

    def binary(a: Any, b: Any, out: Any) -> Any:
        return write(out, op(read(a), read(b)))

    entry = binary if len(arguments) == 2 else unary
    entry.__qualname__ = name
    signature = types.int32(*[types.voidptr] * (len(arguments) + 1))
    options = {
        "device": True,
        "abi": "c",
        "abi_info": {"abi_name": name},
        "output": "ltoir",
        "cc": capability,
    }
    with _lock, numpy_as_numba_expects():
        for struct in set(fingerprint.structs) - set(_known_structs):
            _teach_constructor(struct)
            _known_structs.add(struct)
        try:
            # compile_all adds what half precision and other extensions need.
            pieces, _ = cuda.compile_all(entry, signature, **options)
        except Exception as error:
            where = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
            raise CompileError(
                f"{function.__name__}, at {where}, does not compile:\n{str(error) or repr(error)}"
            ) from error
    return written[-1], [bytes(getattr(piece, "code", piece)) for piece in pieces]
