"""The gradient of a reduction, made of reductions and the framework's own ops, so that it has a gradient too.

With an index, nothing here is as large as the gathered items. A sum or mean passes its gradient back as
another gathered sum, and the other ops go through the columns a few at a time.
"""

import math
from collections.abc import Sequence
from typing import Any

from .formulas import FORMULAS
from .items import Items, Rows
from .kit import Kit, kind_of, widen
from .reduction import SOFTMAXES, Array, Reduction

_LINEAR_OPS = ("sum", "mean")
# Without their result, the gradients of these compute it again.
REUSES_RESULT = ("min", "max", "absmax", "norm2", "logsumexp", *SOFTMAXES)
# Each slice of columns costs a dozen launches, and lengthens a traced program.
_MOST_SLICES = 16
_MOST_ITEMS_AT_ONCE = 2**22


def has_gradient(op: object) -> bool:
    return op in FORMULAS or op in SOFTMAXES


def reads_inputs(op: object, skip_nan: bool, for_weights: bool) -> bool:
    """If not, `gradients` needs only their shapes and types."""
    return (skip_nan or for_weights) if op in _LINEAR_OPS else op not in SOFTMAXES


def gradients(kit: Kit, call: Reduction, result: Array, grad: Array, wanted: Sequence[bool]) -> list[Array]:
    """For each input of a call with one op, its weights and its h_init. None where it is not wanted."""
    if not has_gradient(call.ops[0]):
        raise NotImplementedError(
            f"streampol has no gradient for {call.ops[0]}; detach() the result, or use the framework's own op"
        )
    if call.qs is not None:
        return _of_several_quantiles(kit, call, grad, wanted)
    call = call.only(call.ops[0])
    if call.keys is not None:
        call = call.replace(num_keys=_count_keys(call, grad))
    if call.sorted_index is not None:
        num_rows = call.sorted_index.shape[0] - call.index.shape[0] - 2
        if num_rows != call.inputs[0].shape[call.axes[0]]:  # It was sorted for another number of rows.
            call = call.replace(sorted_index=None)
    found = (
        _of_each(kit, call, grad, wanted) if call.each else _along_any_axis(kit, call, result, grad, wanted)
    )
    sources = [*call.inputs, call.weights, call.h_init]
    return [
        kit.convert(kit.xp.broadcast_to(each, source.shape), source.dtype) if is_wanted else None
        for each, source, is_wanted in zip(found, sources, wanted, strict=True)
    ]


def _count_keys(call: Reduction, grad: Array) -> Any:
    """A call that has run need not have been told."""
    if call.ops[0] not in SOFTMAXES:
        return grad.shape[call.axes[0]]
    if call.num_keys is not None:
        return call.num_keys
    if call.sorted_keys is not None:
        return call.sorted_keys.shape[0] - call.keys.shape[0] - 2
    return max(int(call.keys.long().max()) + 1, 0) if call.keys.shape[0] else 0  # They are on the host.


def _of_several_quantiles(kit: Kit, call: Reduction, grad: Array, wanted: Sequence[bool]) -> list[Array]:
    pairs = zip(call.inputs, wanted, strict=False)
    totals = [kit.zeros(each.shape, each.dtype, grad) if is_wanted else None for each, is_wanted in pairs]
    for place, q in enumerate(call.qs or ()):
        more = gradients(kit, call.replace(q=q, qs=None), None, grad[place], wanted)
        totals = [None if total is None else total + each for total, each in zip(totals, more, strict=False)]
    return [*totals, None, None]


def _of_each(kit: Kit, call: Reduction, grad: Array, wanted: Sequence[bool]) -> list[Array]:
    found, for_h_init = [], 0
    for place, array in enumerate(call.inputs):
        alone = call.replace(inputs=[array], is_list=False, each=False)
        own, _, start = gradients(kit, alone, None, grad.reshape(-1)[place], [wanted[place], *wanted[-2:]])
        found.append(own)
        for_h_init += 0 if start is None else start
    return [*found, None, for_h_init]


def _along_any_axis(
    kit: Kit, call: Reduction, result: Array, grad: Array, wanted: Sequence[bool]
) -> list[Array]:
    """Gives every operand all the axes, and puts the rows first."""
    full = kit.with_full_operands(call)
    axis = 0 if call.labels is None else call.axes[0]

    def moved(array: Array, start: int = axis, end: int = 0) -> Array:
        return array if array is None or start == end else kit.movedim(array, start, end)

    if call.labels is not None:
        arrays = {name: moved(getattr(full, name)) for name in ("weights", "where")}
        full = full.replace(inputs=[moved(call.inputs[0])], axis=None, **arrays)
    first, *others, for_weights, for_h_init = _by_op(kit, full, moved(result), moved(grad), wanted)
    if for_weights is not None:
        for_weights = moved(for_weights, 0, axis)
        if call.weights.ndim < for_weights.ndim:
            for_weights = kit.movedim(for_weights, tuple(call.axes), tuple(range(call.weights.ndim)))
        for_weights = for_weights.reshape(call.weights.shape)
    return [moved(first, 0, axis), *others, for_weights, for_h_init]


def _by_op(kit: Kit, call: Reduction, result: Array, grad: Array, wanted: Sequence[bool]) -> list[Array]:
    if call.ops[0] in SOFTMAXES:
        return [_of_softmax(kit, call, result, grad), None, None]
    if _is_matrix_product(call, grad, wanted):
        return _of_matrix_product(kit, call, grad, wanted)
    if (
        call.index is not None
        and call.inputs[0].ndim > 1
        and math.prod(call.item_shape) > _MOST_ITEMS_AT_ONCE
    ):
        return _in_slices(kit, call, result, grad, wanted)
    return _item_by_item(kit, call, result, grad, wanted)


def _of_softmax(kit: Kit, call: Reduction, result: Array, grad: Array) -> Array:
    items = Items(kit, call, None, grad)
    (part,), result, grad = items.parts, kit.convert(result, items.dtype), kit.convert(grad, items.dtype)
    terms, shares = (grad * result, result) if call.ops[0] == "softmax" else (grad, kit.xp.exp(result))
    return part.masked(terms - shares * part.spread(items.total(lambda _: terms)))


def _item_by_item(
    kit: Kit, call: Reduction, result: Array, grad: Array, wanted: Sequence[bool]
) -> list[Array]:
    xp, items = kit.xp, Items(kit, call, result, grad)
    formula = FORMULAS[call.ops[0]](items, grad.reshape(items.shape))
    found = [formula.for_items(items.parts[i]) if wanted[i] else None for i in range(len(call.inputs))]
    if call.index is not None and wanted[0]:
        found[0] = _back_through_index(kit, call, xp.broadcast_to(found[0], call.item_shape))

    for_weights = for_h_init = None
    if wanted[-2]:
        assert formula.for_weights is not None
        part, shape = items.parts[0], call.item_shape
        a, b = (xp.broadcast_to(each, shape) for each in formula.for_weights(part))
        if axes := [axis for axis, extent in enumerate(call.weights.shape) if extent != shape[axis]]:
            for_weights = kit.reduce_one(a, weights=b, where=part.mask, axis=axes, keepdims=True)
        else:
            for_weights = part.masked(a * b)
    if wanted[-1]:
        for_h_init = kit.reduce_one(xp.broadcast_to(formula.for_items(items.parts[-1]), items.shape))
    return [*found, for_weights, for_h_init]


def _back_through_index(kit: Kit, call: Reduction, terms: Array, **operands: Any) -> Array:
    labels = {"keys": call.index, "sorted_keys": call.sorted_index, "num_keys": call.inputs[0].shape[0]}
    return kit.reduce_one(terms, **labels, **operands)


def _in_slices(kit: Kit, call: Reduction, result: Array, grad: Array, wanted: Sequence[bool]) -> list[Array]:
    shape = call.item_shape
    axis = max(range(1, len(shape)), key=shape.__getitem__)
    width = -(-int(shape[axis]) // _MOST_SLICES)
    if call.sorted_index is None:
        call = call.replace(sorted_index=kit.sort(call.index, call.inputs[0].shape[0]))

    def is_cut(array: Array) -> bool:
        return array is not None and array.shape[axis] != 1

    def of_slice(start: int) -> list[Array]:
        def cut(array: Array) -> Array:
            return array[(slice(None),) * axis + (slice(start, start + width),)] if is_cut(array) else array

        part = call.replace(inputs=[cut(call.inputs[0])], weights=cut(call.weights), where=cut(call.where))
        return _item_by_item(kit, part, cut(result), cut(grad), wanted)

    found: list[list[Array]] = [[], [], []]
    for start in range(0, shape[axis], width):
        for pieces, piece, is_joined in zip(
            found, of_slice(start), (True, is_cut(call.weights), False), strict=True
        ):
            if piece is not None:
                pieces.append(piece if is_joined or not pieces else pieces.pop() + piece)
    return [kit.xp.concatenate(each, axis) if len(each) > 1 else next(iter(each), None) for each in found]


def _is_matrix_product(call: Reduction, grad: Array, wanted: Sequence[bool]) -> bool:
    """A real sum or mean by rows, which are left out whole, and of which each has its own weights."""
    arrays = [each for each in (*call.inputs, call.weights, grad) if each is not None]
    return (
        call.labels is not None
        and call.ops[0] in _LINEAR_OPS
        and not (call.skip_nan or wanted[-1])
        and all(kind_of(each.dtype) != "c" for each in arrays)
        and (call.where is None or all(extent == 1 for extent in call.where.shape[1:]))
        and (call.weights is None or call.weights.shape[0] == call.item_shape[0])
    )


def _of_matrix_product(kit: Kit, call: Reduction, grad: Array, wanted: Sequence[bool]) -> list[Array]:
    xp, items = kit.xp, Items(kit, call, None, grad)
    part, x = items.parts[0], call.inputs[0]
    rows = part.layout
    assert isinstance(rows, Rows)
    keys = rows.keys if part.chosen is None else xp.where(part.chosen.reshape(-1), rows.keys, rows.count)
    shares = kit.convert(grad if call.ops[0] == "sum" else items.over(grad, items.weight()), items.dtype)

    for_items = for_weights = None
    if wanted[0] and call.index is None:
        for_items = part.weighted(kit.take(kit.pad(shares), keys))
    elif wanted[0]:
        for_items = _back_through_index(kit, call, kit.pad(shares), index=keys, weights=part.weights)
    if wanted[1]:
        own = [axis for axis in range(1, x.ndim) if call.weights.shape[axis] != 1]

        def by_head(array: Array) -> Array:
            """Its rows, the columns that have weights of their own, and those that share one."""
            heads = [array.shape[axis] for axis in own]
            array = kit.movedim(array, tuple(own), tuple(range(1, len(own) + 1)))
            shape = array.shape[0], math.prod(heads), math.prod(array.shape[len(own) + 1 :])
            return kit.convert(array.reshape(shape), items.dtype)

        index = kit.arange(x.shape[0], grad) if call.index is None else call.index
        for_weights = kit.dot_rows(by_head(x), index, by_head(shares), keys)
        if call.ops[0] == "mean":
            means = by_head(items.statistic("mean", items.dtype))
            for_weights -= kit.take(kit.pad(kit.reduce_one(by_head(shares), weights=means, axis=[2])), keys)
        for_weights = for_weights.reshape(call.weights.shape)
    return [for_items, for_weights, None]


def gradient_of_take(kit: Kit, rows: Any, index: Array, sorted_index: Array, grad: Array) -> Array:
    return kit.reduce_one(grad, keys=index, sorted_keys=sorted_index, num_keys=rows)


def gradient_of_dot_rows(
    kit: Kit, rows: Any, index: Array, other: Array, other_index: Array, grad: Array
) -> Array:
    """For the array of `rows` rows that `index` names."""
    xp = kit.xp
    index, other_index = (kit.astype(each, kit.index_type) for each in (index, other_index))
    is_inside = (index >= 0) & (index < rows) & (other_index >= 0) & (other_index < other.shape[0])
    return kit.reduce_one(
        kit.pad(other),
        index=xp.where(is_inside, other_index, 0),
        weights=widen(grad, 3),
        keys=xp.where(is_inside, index, -1),
        num_keys=rows,
    )
