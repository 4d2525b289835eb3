"""The shapes and types of the arrays that `reduce` allocates.

Arguments that make no sense still give some shape here. The library then refuses them, and says why.
"""

import operator
from collections.abc import Sequence
from types import NoneType
from typing import Any, SupportsIndex

from . import _dtypes
from ._adapters import adapters
from ._call import Call, labels_of
from ._devices import HOST
from ._dtypes import DType
from ._errors import check
from ._ffi import ffi, lib
from ._operands import Cache, Layout, Operand, layouts
from ._ops import Ops, op_code, result_dtypes
from ._options import Axes, Recipe, parse_count

_LARGEST_EXTENT = 2**63 - 1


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
    if num_keys is not None and keys is None:
        raise ValueError("num_keys applies only with keys")
    call.keep(recipe)
    for array in inputs[1:]:
        call.add(array)
    items = call.operands[0].layout.dtype
    if len(inputs) > 1:
        items = _dtypes.promote({each.layout.dtype for each in call.operands})
    dtypes = _result_types(recipe, items, dtype)
    for each in dtypes:
        recipe.check_result(each)

    shape = (0,) if isinstance(inputs, list) else call.operands[0].layout.shape
    labels = [call.add(array) for array in labels_of(offsets, keys)]
    if offsets is not None:
        shape = (_count_segments(labels[0].layout), *shape[1:])
    if keys is not None:
        shape = (_count_keys(call, labels[-1], num_keys), *shape[1:])
    if not labels:
        shape = _shape_without(shape, recipe.axes, keepdims)
    return [layouts[shape, None, each, call.device] for each in dtypes]


def allocate_plainly(x: Any, op: Ops, axis: Axes | None, keepdims: bool) -> Any:
    """The result for the commonest calls of `reduce`, with little work. None for the others."""
    if not isinstance(op, str) or not isinstance(axis, (NoneType, int)):
        return None
    first = x
    if type(x) is list:
        # One type of array and of item spares reading each member here.
        if len(x) < 2 or keepdims or not adapters[type(x[0])].allocates_plainly:
            return None
        first = x[0]
        if len(set(map(type, x))) > 1 or len(set(map(_dtype_of, x))) > 1:
            return None
    adapter = adapters[type(first)]
    if not adapter.allocates_plainly:
        return None
    operand = adapter.read(first, None, False)
    if not operand.address:
        return None
    return adapter.allocate(first, _plain_layouts[operand.layout, op, axis, bool(keepdims)], None, False)


def _plain_layout(key: tuple[Layout, str, int | None, bool]) -> Layout:
    layout, op, axis, keepdims = key
    shape = _shape_without(layout.shape, None if axis is None else (axis,), keepdims)
    return layouts[shape, None, result_dtypes[op_code(op), layout.dtype], layout.device]


_plain_layouts = Cache(_plain_layout)
_dtype_of = operator.attrgetter("dtype")


def _result_types(recipe: Recipe, items: DType, dtype: object) -> list[DType]:
    """For each op. `dtype` is None, one type for all, or a type or None for each."""
    asked = dtype if recipe.several and isinstance(dtype, (tuple, list)) else [dtype] * len(recipe.codes)
    if len(asked) != len(recipe.codes):
        raise ValueError(f"there are {len(recipe.codes)} ops, but dtype has {len(asked)} types")
    return [
        (recipe.custom._dtype or items if recipe.custom else result_dtypes[code, items])
        if each is None
        else _dtypes.parse_dtype(each)
        for code, each in zip(recipe.codes, asked, strict=True)
    ]


def _shape_without(shape: tuple[int, ...], axes: tuple[int, ...] | None, keepdims: bool) -> tuple[int, ...]:
    """What is left of `shape` once `axes`, or all for None, are reduced."""
    if axes is None:
        return (1,) * len(shape) if keepdims else ()
    reduced = {axis + len(shape) if axis < 0 else axis for axis in axes}
    if keepdims:
        return tuple(1 if axis in reduced else extent for axis, extent in enumerate(shape))
    return tuple(extent for axis, extent in enumerate(shape) if axis not in reduced)


def _count_segments(offsets: Layout) -> int:
    return max(offsets.shape[0] - 1, 0) if len(offsets.shape) == 1 else 0


def _count_keys(call: Call, keys: Operand, num_keys: SupportsIndex | None) -> int:
    """`num_keys`, which on the host defaults to the largest key plus one."""
    if num_keys is not None:
        count = parse_count(num_keys, "num_keys")
        if count < 0:
            raise ValueError(f"num_keys must not be negative, and is {count}")
        return count
    if call.device != HOST:
        raise ValueError("on a GPU, keys need num_keys: finding the largest key would wait for the GPU")
    layout = keys.layout
    if layout.device != HOST or layout.dtype.kind not in ("i", "u") or not layout.size:
        return 0
    if call.stream is not None:
        call.stream.synchronize()  # Work that is queued there may write the keys.
    largest = _largest(keys)
    if largest >= _LARGEST_EXTENT:
        raise ValueError(f"no array has a row for the key {largest}")
    return max(largest + 1, 0)


def _largest(keys: Operand) -> int:
    name = "uint64" if keys.layout.dtype.kind == "u" else "int64"
    largest = ffi.new(f"{name}_t *")
    result = layouts[(), None, _dtypes.from_name(name), HOST]
    arrays = ffi.new("streampol_array[]", [keys.layout.native[0], result.native[0]])
    arrays[0].data, arrays[1].data = ffi.cast("void *", keys.address), largest
    check(lib.streampol_reduce_into(arrays, arrays + 1, lib.STREAMPOL_OP_MAX, ffi.NULL, ffi.NULL))
    return int(largest[0])
