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


def allocate_plainly(
    x: Any,
    op: Ops,
    axis: Axes | None,
    offsets: object,
    keys: object,
    num_keys: SupportsIndex | None,
    dtype: object,
    keepdims: bool,
) -> Any:
    """What `reduce` returns, not yet filled, if the arrays' layouts alone decide it. Else None."""
    first = x
    if type(x) is list:
        # One type of array and of item spares reading each member here.
        if len(x) < 2 or keepdims or axis is not None or not adapters[type(x[0])].allocates_plainly:
            return None
        first = x[0]
        if len(set(map(type, x))) > 1 or len(set(map(_dtype_of, x))) > 1:
            return None
    adapter = adapters[type(first)]
    if not adapter.allocates_plainly or not isinstance(op, (str, tuple)):
        return None
    # With no number, the keys' values decide. 1.0 and True would pass for a number in the table.
    if type(num_keys) is not (NoneType if keys is None else int):
        return None
    labels = None
    if offsets is not None or keys is not None:
        given, *others = labels_of(offsets, keys)
        if others or type(given) is not type(x):
            return None
        labels = adapter.read(given, stream_on, False).layout
    operand = adapter.read(first, stream_on, False)
    if not operand.address:
        return None
    try:
        outputs = _known_outputs[operand.layout, op, axis, labels, num_keys, dtype, bool(keepdims)]
    except (TypeError, ValueError):  # An argument has no hash, or the call has a better message.
        return None
    if isinstance(op, str):
        return adapter.allocate(first, outputs[0], None, False)
    return tuple([adapter.allocate(first, layout, None, False) for layout in outputs])


def _find_outputs(key: tuple[Any, ...]) -> list[Layout]:
    layout, op, axis, labels, num_keys, dtype, keepdims = key
    has_keys = num_keys is not None
    recipe = Recipe(op, axis=axis, has_offsets=labels is not None and not has_keys, has_keys=has_keys)
    operands = [Operand(0, each, None) for each in (layout, labels) if each is not None]
    count = parse_count(num_keys, "num_keys") if has_keys else None
    return _outputs(recipe, operands, _parse_dtypes(recipe, dtype), count, keepdims)


_known_outputs = Cache(_find_outputs)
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
