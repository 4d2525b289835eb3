"""Packs a reduction's keyword arguments for the C library."""

import numbers
import operator
from collections.abc import Sequence
from types import NoneType
from typing import Any, SupportsIndex, TypeGuard

from .._core import dtypes
from .._core.cache import Cache
from .._core.devices import HOST, device_name
from .._core.dtypes import DType
from .._core.errors import type_name
from .._core.operands import Layout
from .._ffi import ffi, lib
from .._libraries.by_type import adapters
from .choice import stream_on
from .custom import CustomOp
from .ops import Op, Ops, op_code

_INT32 = range(-(2**31), 2**31)
_INT64 = range(-(2**63), 2**63)
_UINT64 = range(2**64)
_OPTIONS_SIZE = ffi.sizeof("streampol_reduce_options")
_INTEGER_CODES = (lib.STREAMPOL_DTYPE_BOOL, lib.STREAMPOL_DTYPE_INT, lib.STREAMPOL_DTYPE_UINT)

Axes = SupportsIndex | Sequence[SupportsIndex]

_scalar_layouts: Cache[str | DType, Layout] = Cache(
    lambda dtype: Layout((), None, dtypes.from_name(dtype) if isinstance(dtype, str) else dtype, HOST)
)


class Recipe:
    """An `sp_recipe`: the ops and options of a call, with its own copy of all that it points to."""

    __slots__ = (
        "_kept",
        "_wide_h_init",
        "axes",
        "codes",
        "custom",
        "h_init_type",
        "h_init_with_grad",
        "native",
        "several",
        "skip_nan",
    )

    def __init__(
        self,
        op: Ops,
        num_items: SupportsIndex | None = None,
        h_init: object = None,
        axis: Axes | None = None,
        has_offsets: bool = False,
        has_keys: bool = False,
        exact: bool = False,
        skip_nan: bool = False,
        ddof: float = 0,
        is_list: bool = False,
        context: bytes = b"",
    ) -> None:
        self.several = isinstance(op, (tuple, list))
        self.custom = op if isinstance(op, CustomOp) else None
        # A custom op has no code, but like any other it has one output.
        self.codes = (
            (0,) if self.custom else tuple(map(op_code, op if isinstance(op, (tuple, list)) else (op,)))
        )
        self.axes = None if axis is None else parse_axes(axis)
        self._wide_h_init = isinstance(h_init, int) and not _INT64.start <= h_init < _UINT64.stop
        if (
            exact
            and isinstance(h_init, int)
            and self._wide_h_init
            and _initial_integer(h_init)[1][0] != h_init
        ):
            raise ValueError("h_init fits neither 64 bits nor a float64, so it cannot join an exact sum")
        self._kept: list[Any] = []
        self.native = native = ffi.new("sp_recipe *")
        native.ops, native.num_ops = self._copy("streampol_op[]", self.codes), len(self.codes)
        native.has_offsets, native.has_keys = has_offsets, has_keys

        if self.custom:
            native.custom = self.custom._native

        options = native.options
        options.size = _OPTIONS_SIZE
        if exact:
            options.flags |= lib.STREAMPOL_REDUCE_EXACT
        if is_list:
            options.flags |= lib.STREAMPOL_REDUCE_LIST
        self.skip_nan = bool(skip_nan)
        if skip_nan:
            options.flags |= lib.STREAMPOL_REDUCE_SKIP_NAN
        options.ddof = _ddof(ddof)
        if num_items is not None:
            options.num_items = self._copy("int64_t *", parse_count(num_items, "num_items"))
        if self.axes is not None:
            options.axes, options.num_axes = self._copy("int32_t[]", self.axes), len(self.axes)
        if context:
            options.context, options.context_size = self._copy("char[]", context), len(context)
        self.h_init_type, self.h_init_with_grad = "", None
        if h_init is not None:
            type_of_item, item = _initial_item(h_init)
            layout = _scalar_layouts[type_of_item]
            self.h_init_type = layout.dtype.name
            self.h_init_with_grad = adapters[type(h_init)].copy_with_grad(h_init)
            initial = self._copy("streampol_array *", layout.native[0])
            initial.data = item
            options.h_init = initial
            self._kept.append(item)

    def check_result(self, dtype: DType) -> None:
        """The library gets an integer h_init of more than 64 bits as a float, and would blame its type."""
        if self._wide_h_init and dtype.code in _INTEGER_CODES:
            raise ValueError("h_init does not fit in 64 bits")

    def _copy(self, c_type: str, value: object) -> Any:
        self._kept.append(ffi.new(c_type, value))
        return self._kept[-1]


_PLAIN_COUNTS, _PLAIN_FLAGS, _PLAIN_OPS = {int, NoneType}, {bool, int}, {str, Op}
_recipes: Cache[Any, Recipe] = Cache(lambda key: Recipe(*key))


def is_list(d_in: object) -> TypeGuard[Sequence[object]]:
    """Whether `d_in` is a list of arrays."""
    return isinstance(d_in, (list, tuple))


def recipe_for(
    d_in: object,
    op: Ops,
    num_items: SupportsIndex | None,
    h_init: object,
    axis: Axes | None,
    offsets: object,
    keys: object,
    exact: bool,
    skip_nan: bool,
    ddof: float,
) -> Recipe:
    """The recipe for a call's arguments, made once where they are plain values that cannot change."""
    rest = offsets is not None, keys is not None, exact, skip_nan, ddof, is_list(d_in)
    arguments: tuple[Any, ...] = (op, num_items, h_init, axis, *rest)
    # True equals 1, but is no count or axis.
    is_plain = (
        h_init is None
        and type(num_items) in _PLAIN_COUNTS
        and type(axis) in _PLAIN_COUNTS
        and _PLAIN_FLAGS.issuperset(map(type, rest))
        and (isinstance(op, str) or (type(op) is tuple and _PLAIN_OPS.issuperset(map(type, op))))
    )
    return _recipes[arguments] if is_plain else Recipe(*arguments)


def _ddof(ddof: object) -> float:
    if not isinstance(ddof, numbers.Real):
        raise TypeError(f"ddof must be a real number, not {type_name(ddof)}")
    return float(ddof)


def _is_integer(value: object) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool)


def parse_count(count: SupportsIndex, name: str) -> int:
    """The value of the argument `name`, which counts items."""
    if not _is_integer(count):
        raise TypeError(f"{name} must be an integer, not {type_name(count)}")
    number = operator.index(count)
    if number not in _INT64:
        raise ValueError(f"{name} is {number}, which no array has")
    return number


def parse_axes(axis: Axes) -> tuple[int, ...]:
    """The numbers in an `axis` argument. The library checks them against the input."""
    given: Sequence[Any] = axis if isinstance(axis, (tuple, list, range)) else (axis,)
    for each in given:
        if not _is_integer(each):
            raise TypeError(f"axis must be an integer or a tuple of integers, not {type_name(each)}")
        if operator.index(each) not in _INT32:
            raise ValueError(f"axis {each} is out of range")
    return tuple(map(operator.index, given))


def _initial_item(h_init: object) -> tuple[str | DType, Any]:
    """A type that holds `h_init`, or its name, and a copy of it in that type. The library converts it."""
    if isinstance(h_init, bool):
        return "bool", ffi.new("uint8_t *", h_init)
    if isinstance(h_init, int):
        return _initial_integer(operator.index(h_init))
    if isinstance(h_init, float):
        return "float64", ffi.new("double *", h_init)
    if isinstance(h_init, complex):
        return "complex128", ffi.new("double[2]", (h_init.real, h_init.imag))

    try:
        operand = adapters[type(h_init)].read(h_init, stream_on, False)
    except TypeError as error:
        raise TypeError(f"h_init must be a number or a host array of one item: {error}") from None
    layout = operand.layout
    if layout.device != HOST:
        raise ValueError(f"h_init must be on the host, not on {device_name(layout.device)}")
    if layout.size != 1:
        raise ValueError(f"h_init must have one item, not {layout.size}")
    item = ffi.new("double[]", layout.dtype.itemsize // 8 + 1)
    ffi.memmove(item, ffi.cast("void *", operand.address), layout.dtype.itemsize)
    return layout.dtype, item


def _initial_integer(value: int) -> tuple[str, Any]:
    if value in _INT64:
        return "int64", ffi.new("int64_t *", value)
    if value in _UINT64:
        return "uint64", ffi.new("uint64_t *", value)
    try:
        return "float64", ffi.new("double *", float(value))
    except OverflowError:
        raise ValueError("h_init does not fit in a float64") from None
