"""Many calls as one. A result has the same bits in any batch, so this changes none."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from .kit import Kit, kind_of, widen
from .reduction import OPERANDS, SOFTMAXES, Array, Reduction


def batched(kit: Kit, call: Reduction, dims: Reduction, size: Any) -> list[Array]:
    """`dims` has the axis of the batch in each array's place, or None. The results have it first."""
    first = functools.partial(_batch_first, kit)
    inputs = [first(*pair) for pair in zip(call.inputs, dims.inputs, strict=True)]
    given = [name for name in OPERANDS if getattr(call, name) is not None]
    operands = {name: first(getattr(call, name), getattr(dims, name)) for name in given}
    batch = call.replace(inputs=inputs, **operands)
    one = batch.map_arrays(lambda array: _Shaped(array.shape[1:], array.dtype, array.ndim - 1))
    dtypes = [kit.dtype_named(each.name) for each in one.result_dtypes()]
    shape = (size, *one.result_shape)

    if call.qs:
        alone = [call.replace(q=q, qs=None, dtype=dtypes[0]) for q in call.each_q]
        results = [kit.xp.stack([batched(kit, each, dims, size)[0] for each in alone], 1)]
    elif call.is_list or call.num_items is not None:
        results = _of_flat_arrays(kit, batch, size)
    else:
        batch = _with_full_operands(kit, batch, one)
        if all(getattr(dims, name) is None for name in ("index", "offsets", "keys")):
            axes = [axis + 1 for axis in one.axes]
            arrays = {
                "inputs": [_repeated(kit, inputs[0], size)],
                "weights": batch.weights,
                "where": batch.where,
            }
            results = list(kit.reduce(call.replace(axis=axes, **arrays)))
        else:
            results = _end_to_end(kit, batch, one, size)
    return [kit.convert(each, dtype).reshape(shape) for each, dtype in zip(results, dtypes, strict=True)]


class _Shaped:
    """An array of one call of the batch."""

    def __init__(self, shape: Any, dtype: Any, ndim: int) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, ndim


def _batch_first(kit: Kit, array: Array, dim: int | None) -> Array:
    return array[None] if dim is None else kit.movedim(array, dim, 0)


def _repeated(kit: Kit, array: Array, size: Any) -> Array:
    return kit.xp.broadcast_to(array, (size, *array.shape[1:]))


def _with_full_operands(kit: Kit, batch: Reduction, one: Reduction) -> Reduction:
    ndim, weights, where = batch.inputs[0].ndim, batch.weights, batch.where
    if weights is not None and weights.ndim < ndim:
        places = tuple(axis + 1 for axis in one.axes)
        weights = kit.movedim(widen(weights, ndim), tuple(range(1, weights.ndim)), places)
    if where is not None:
        where = where.reshape((where.shape[0], *[1] * (ndim - where.ndim), *where.shape[1:]))
    return batch.replace(weights=weights, where=where)


def _of_flat_arrays(kit: Kit, batch: Reduction, size: Any) -> list[Array]:
    xp = kit.xp
    dtype = kit.dtype_named(
        Reduction([_Shaped((1,), each.dtype, 1) for each in batch.inputs], is_list=True, ops=["max"])
        .result_dtypes()[0]
        .name
    )
    rows = [
        _repeated(kit, kit.convert(each, dtype).reshape(each.shape[0], math.prod(each.shape[1:])), size)
        for each in batch.inputs
    ]
    by_rows = batch.replace(is_list=False, each=False, num_items=None, axis=[1], keepdims=False)
    if not batch.each:
        return list(kit.reduce(by_rows.replace(inputs=[xp.concatenate(rows, 1)[:, : batch.num_items]])))
    results = [kit.reduce(by_rows.replace(inputs=[each])) for each in rows]
    return [xp.stack(each, 1) for each in zip(*results, strict=True)]


def _end_to_end(kit: Kit, batch: Reduction, one: Reduction, size: Any) -> list[Array]:
    """Each call has labels or an index of its own. Their rows are joined, and a bad label stays bad."""
    xp, axis = kit.xp, one.axes[0]
    rows, source_rows = one.item_shape[axis], one.inputs[0].shape[axis]
    calls = kit.arange(size, batch.labels)[:, None]

    def joined(array: Array, extent: Any = rows) -> Array:
        if array is None:
            return None
        array = kit.movedim(array, axis + 1, 1)
        return xp.broadcast_to(array, (size, extent, *array.shape[2:])).reshape(
            size * extent, *array.shape[2:]
        )

    def shifted(labels: Array, step: Any, end: Any, outside: Callable[[Array], Any]) -> Array:
        labels = kit.astype(labels, kit.index_type)
        return xp.where((labels >= 0) & (labels < end), labels + calls * step, outside(labels)).reshape(-1)

    x, index = batch.inputs[0], batch.index
    if index is not None and x.shape[0] == 1:  # All the calls gather from one array.
        x, index = kit.movedim(x[0], axis, 0), _repeated(kit, index, size).reshape(-1)
    else:
        x = joined(x, source_rows)
        index = None if index is None else shifted(index, source_rows, source_rows, lambda _: -1)
    call = batch.replace(inputs=[x], weights=joined(batch.weights), where=joined(batch.where), index=index)
    call = call.replace(axis=None, sorted_keys=None, sorted_index=None)

    if batch.keys is None:
        # One more segment lies between each two calls, and after the last.
        offsets = shifted(batch.offsets, rows, rows + 1, lambda _: -1)
        end = kit.scalar(size * rows, offsets.dtype, offsets)[None]
        groups, call = batch.offsets.shape[1], call.replace(offsets=xp.concatenate([offsets, end]))
    else:
        groups, is_signed = batch.num_keys, kind_of(batch.keys.dtype) == "i"
        keys = shifted(
            batch.keys, groups, groups, lambda keys: xp.where((keys < 0) & is_signed, -1, size * groups)
        )
        call = call.replace(keys=keys, num_keys=size * groups)

    if call.ops[0] in SOFTMAXES:
        (shares,) = kit.reduce(call)
        shares = shares.reshape(size, rows, *shares.shape[1:])
        if batch.keys is None:
            places, offsets = kit.arange(rows, shares), kit.astype(batch.offsets, kit.index_type)
            is_inside = widen((places >= offsets[:, :1]) & (places < offsets[:, -1:]), shares.ndim)
            shares = xp.where(is_inside, shares, 0 if call.ops[0] == "softmax" else -math.inf)
        return [kit.movedim(shares, 1, axis + 1)]

    def apart(op: str, result: Array, fill: Any) -> Array:
        result = result.reshape(size, groups, *result.shape[1:])[:, : one.result_shape[axis]]
        if op in ("argmin", "argmax"):
            own = kit.astype(result - widen(calls * rows, result.ndim), result.dtype)
            result = xp.where(result >= 0, own, xp.where(result == -1, -1, fill or 0))
        return kit.movedim(result, 1, axis + 1)

    def run(op: str) -> Array:
        # An arg op's fill must not pass for a row.
        is_marked = op in ("argmin", "argmax") and call.fill is not None
        (result,) = kit.reduce(call.only(op).replace(fill=-2, dtype=None) if is_marked else call.only(op))
        return apart(op, result, call.fill)

    return [run(op) for op in call.ops]


def _rows_end_to_end(
    kit: Kit, array: Array, index: Array, dims: Sequence[int | None], size: Any
) -> list[Array]:
    """An array of rows, and one index into it for all the calls. What was outside stays so."""
    index = _repeated(kit, kit.astype(_batch_first(kit, index, dims[1]), kit.index_type), size)
    if dims[0] is not None:
        array = _batch_first(kit, array, dims[0])
        rows = array.shape[1]
        index = kit.xp.where(
            (index >= 0) & (index < rows), index + kit.arange(size, index)[:, None] * rows, -1
        )
        array = array.reshape(size * rows, *array.shape[2:])
    return [array, index.reshape(-1)]


def _by_call(rows: Array, index: Array, index_dim: int | None, size: Any) -> Array:
    return rows.reshape(size, index.shape[0 if index_dim != 0 else 1], *rows.shape[1:])


def batched_take(kit: Kit, arrays: Sequence[Array], dims: Sequence[int | None], size: Any) -> Array:
    return _by_call(
        kit.take(*_rows_end_to_end(kit, arrays[0], arrays[1], dims, size)), arrays[1], dims[1], size
    )


def batched_dot_rows(kit: Kit, arrays: Sequence[Array], dims: Sequence[int | None], size: Any) -> Array:
    u, v = (_rows_end_to_end(kit, arrays[i], arrays[i + 1], dims[i : i + 2], size) for i in (0, 2))
    return _by_call(kit.dot_rows(*u, *v), arrays[1], dims[1], size)
