"""Asks the library for the shapes and types of the arrays that `reduce` allocates."""

import operator
from collections.abc import Sequence
from types import NoneType
from typing import Any, SupportsIndex

from .._core import dtypes
from .._core.cache import Cache
from .._core.devices import HOST
from .._core.dtypes import DType
from .._core.errors import check
from .._core.operands import Layout, Operand, layouts
from .._ffi import ffi, lib
from .._libraries.by_type import adapters
from .call import Call, labels_of, native_arrays
from .choice import stream_on
from .ops import Ops
from .options import Axes, Recipe, parse_count

_SHAPE = ffi.typeof(f"int64_t[{lib.STREAMPOL_MAX_DIMS}]")
_OPTIONS = ffi.typeof("streampol_output_options *")
_OPTIONS_SIZE = ffi.sizeof(_OPTIONS.item)


def read_inputs(
    recipe: Recipe,
    call: Call,
    inputs: Sequence[object],
    offsets: object,
    keys: object,
    num_keys: SupportsIndex | None,
    dtype: object,
    keepdims: bool,
) -> list[Layout]:
    """Adds all but the outputs to `call`, which has the first input. Returns the layout of each output."""
    call.keep(recipe)
    for array in (*inputs[1:], *labels_of(offsets, keys)):
        call.add(array)
    count = None if num_keys is None else parse_count(num_keys, "num_keys")
    asked = _parse_dtypes(recipe, dtype)
    if keys is not None and count is None and call.device == HOST and call.stream is not None:
        call.stream.synchronize()  # Work that is queued there may write the keys.
    return _outputs(recipe, call.operands, asked, count, keepdims)


def allocate_plainly(x: Any, op: Ops, axis: Axes | None, keepdims: bool) -> Any:
    """The result for the commonest calls of `reduce`, with little work. None for the others."""
    if not isinstance(op, str) or not isinstance(axis, (NoneType, int)):
        return None
    first = x
    if type(x) is list:
        # One type of array and of item spares reading each member here.
        if len(x) < 2 or keepdims or axis is not None or not adapters[type(x[0])].allocates_plainly:
            return None
        first = x[0]
        if len(set(map(type, x))) > 1 or len(set(map(_dtype_of, x))) > 1:
            return None
    adapter = adapters[type(first)]
    if not adapter.allocates_plainly:
        return None
    operand = adapter.read(first, stream_on, False)
    if not operand.address:
        return None
    return adapter.allocate(first, _plain_layouts[operand.layout, op, axis, bool(keepdims)], None, False)


def _plain_layout(key: tuple[Layout, str, int | None, bool]) -> Layout:
    layout, op, axis, keepdims = key
    return _outputs(Recipe(op, axis=axis), [Operand(0, layout, None)], [None], None, keepdims)[0]


_plain_layouts = Cache(_plain_layout)
_dtype_of = operator.attrgetter("dtype")


def _parse_dtypes(recipe: Recipe, dtype: object) -> Sequence[DType | None]:
    """For each op. `dtype` is None, one type for all, or a type or None for each."""
    if dtype is None:
        return [recipe.custom._dtype if recipe.custom else None] * len(recipe.codes)
    asked = dtype if recipe.several and isinstance(dtype, (tuple, list)) else [dtype] * len(recipe.codes)
    if len(asked) != len(recipe.codes):
        raise ValueError(f"there are {len(recipe.codes)} ops, but dtype has {len(asked)} types")
    return [None if each is None else dtypes.parse_dtype(each) for each in asked]


def _outputs(
    recipe: Recipe,
    operands: Sequence[Operand],
    asked: Sequence[DType | None],
    num_keys: int | None,
    keepdims: bool,
) -> list[Layout]:
    wanted = ffi.new(_OPTIONS, (_OPTIONS_SIZE, lib.STREAMPOL_OUTPUT_KEEP_DIMS if keepdims else 0))
    if any(asked):
        types = ffi.new("streampol_dtype[]", [each.fields if each else (0, 0, 0) for each in asked])
        wanted.dtypes = types
    if num_keys is not None:
        count = ffi.new("int64_t *", num_keys)
        wanted.num_keys = count
    arrays, extents = native_arrays(operands, len(asked)), ffi.new(_SHAPE)
    check(lib.sp_recipe_outputs(recipe.native, arrays, len(arrays), wanted, extents))

    first = operands[0].layout
    shape = tuple(ffi.unpack(extents, arrays[len(operands)].ndim))
    outputs = []
    for place, each in enumerate(asked, len(operands)):
        dtype = each or _named(arrays[place].dtype, first.dtype)
        recipe.check_result(dtype)
        outputs.append(layouts[shape, None, dtype, first.device])
    return outputs


def _named(native: Any, items: DType) -> DType:
    """The library knows only a struct's size, so the names of its fields come from the input."""
    fields = native.code, native.bits, native.lanes
    return items if fields == items.fields else dtypes.from_fields(*fields)
