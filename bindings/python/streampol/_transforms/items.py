"""The items of a reduction, as its derivative sees them: what each has joined, and which are left out."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from .kit import Kit, kind_of, widen
from .reduction import Array, Reduction, Shape


class Axes:
    """Results along `axes` of `shape`, which stay with an extent of 1. None gives one result, of no axes."""

    kept = None

    def __init__(self, kit: Kit, shape: Shape, axes: list[int] | None) -> None:
        self._kit, self._shape, self._axes = kit, shape, axes

    def spread(self, results: Array) -> Array:
        return results

    def total(self, items: Array, op: str, dtype: Any, like: Array) -> Any:
        axes = range(len(self._shape)) if self._axes is None else self._axes
        if items is None:
            return math.prod([self._shape[axis] for axis in axes])
        items = widen(items, len(self._shape))
        shape = [n if axis in axes else items.shape[axis] for axis, n in enumerate(self._shape)]
        items = self._kit.xp.broadcast_to(items, shape)
        return self._kit.reduce_one(items, op, axis=self._axes, keepdims=self._axes is not None, dtype=dtype)


class Rows:
    """Results by keys or offsets, along axis 0. No label is trusted: a bad one must not become an index."""

    def __init__(self, kit: Kit, call: Reduction) -> None:
        self._kit, self._call, self._shape = kit, call, call.item_shape
        self.count = call.num_keys if call.offsets is None else call.offsets.shape[0] - 1
        keys = kit.astype(call.labels, kit.index_type)
        if call.offsets is not None:
            keys = kit.xp.searchsorted(keys + 0, kit.arange(self._shape[0], keys), side="right") - 1
        is_kept = (keys >= 0) & (keys < self.count)
        self.kept = widen(is_kept, len(self._shape))
        self.keys = kit.xp.where(is_kept, keys, self.count)  # `Kit.pad` adds that row.

    def spread(self, results: Array) -> Array:
        return self._kit.take(self._kit.pad(results), self.keys)

    def total(self, items: Array, op: str, dtype: Any, like: Array) -> Array:
        kit, call = self._kit, self._call
        if items is None and (call.keys is None or call.sorted_keys is not None):
            op = "count"  # It is the quicker, unless it would have to sort.
        items = widen(kit.scalar(1, dtype, like) if items is None else items, len(self._shape))
        items = kit.xp.broadcast_to(items, (self._shape[0], *items.shape[1:]))
        labels = {name: getattr(call, name) for name in ("offsets", "keys", "sorted_keys", "num_keys")}
        return kit.reduce_one(items, op, dtype=dtype, **labels)


class Part:
    """The items of one input, or h_init. Whatever is left out reads as 0, so that no NaN of it spreads."""

    def __init__(self, items: "Items", layout: Axes | Rows, array: Array, call: Reduction | None) -> None:
        """`call` has its operands, and is None for h_init."""
        # It keeps no reference to `items`: a cycle would hold all these arrays until the collector runs.
        self._kit, self._dtype, self._real = items.kit, items.dtype, items.real
        self._array, self._call = array, call
        self.layout = layout
        self._weights = None if call is None else call.weights
        masks = [] if call is None else [call.where]
        if call is not None and call.num_items is not None:
            places = self._kit.arange(math.prod(array.shape), items.like)
            masks.append(places.reshape(array.shape) < call.num_items)
        if items.call.skip_nan:
            masks += [each == each for each in (self.unmasked, self._weights) if each is not None]
        self.chosen = both(*masks)  # by the caller's options
        self.mask = both(self.chosen, layout.kept)

    @functools.cached_property
    def unmasked(self) -> Array:
        kit, index = self._kit, None if self._call is None else self._call.index
        array = kit.convert(self._array, self._dtype)
        if index is None:
            return array
        return kit.take(array, kit.xp.clip(kit.astype(index, kit.index_type), 0, array.shape[0] - 1))

    @functools.cached_property
    def x(self) -> Array:
        return self.masked(self.unmasked)

    @functools.cached_property
    def weights(self) -> Array:
        if self._weights is None:
            return None
        is_narrower = kind_of(self._weights.dtype) != "c" and kind_of(self._dtype) == "c"
        return self.masked(self._kit.convert(self._weights, self._real if is_narrower else self._dtype))

    def masked(self, items: Array, other: int = 0) -> Array:
        return items if self.mask is None else self._kit.xp.where(self.mask, items, other)

    def weighted(self, items: Array) -> Array:
        return items if self.weights is None else items * self._kit.xp.conj(self.weights)

    def spread(self, results: Array) -> Array:
        """Gives each item its result's value. It may still need broadcasting."""
        return self.layout.spread(self._kit.convert(results, self._dtype))


class Items:
    """All the parts of a call with one op. Its results have `shape`, such that a part can spread them."""

    def __init__(self, kit: Kit, call: Reduction, result: Array, grad: Array) -> None:
        self.kit, self.call, self.like, self._result = kit, call, grad, result
        xp, op = kit.xp, call.ops[0]
        given = [each.dtype for each in (*call.inputs, call.weights, grad) if each is not None]
        floats = [xp.float32 if each.itemsize == 1 else each for each in given if kind_of(each) in "fc"]
        common = functools.reduce(xp.promote_types, floats)
        self.wide = xp.promote_types(common, xp.float32)
        self.real = xp.float64 if self.wide in (xp.float64, xp.complex128) else xp.float32
        # These do no more than one rounding for an item, so 16 bits lose nothing. In float16, a mean's
        # tangents would overflow on the way.
        is_plain = op in ("sum", "min", "max", "median", "quantile") or (
            op == "mean" and call.weights is None and common != xp.float16
        )
        self.dtype = common if is_plain else self.wide

        shape = call.item_shape
        layouts: list[Axes | Rows]
        if call.labels is not None:
            layouts = [rows := Rows(kit, call)]
            self.shape = (rows.count, *shape[1:])
        elif call.axis is not None:
            layouts = [Axes(kit, shape, call.axes)]
            self.shape = tuple(1 if axis in call.axes else n for axis, n in enumerate(shape))
        else:
            layouts, self.shape = [Axes(kit, tuple(each.shape), None) for each in call.inputs], ()
        self.parts = [Part(self, *pair, call) for pair in zip(layouts, call.inputs, strict=True)]
        if call.h_init is not None:
            start = xp.broadcast_to(kit.scalar(call.h_init, self.dtype, grad), self.shape)
            self.parts.append(Part(self, Axes(kit, self.shape, []), start, None))

    def total(self, term: Callable[[Part], Array], dtype: Any = None, op: str = "sum") -> Any:
        """For each result, the sum or product of its items' terms. A term of None is 1 for each item."""
        dtype = self.real if dtype is None else dtype
        totals = [part.layout.total(term(part), op, dtype, self.like) for part in self.parts]
        return functools.reduce(operator.add if op == "sum" else operator.mul, totals)

    def weight(self) -> Any:
        """Of each result: its number of items, where there are no weights."""
        return self.total(lambda part: part.chosen if part.weights is None else part.weights)

    def statistic(self, op: str, dtype: Any) -> Array:
        """That op of the same items. Results with no items are finite, or no item meets them."""
        call, result = self.call, self._result
        is_masked = call.where is not None or call.skip_nan
        if result is None or op != call.ops[0] or result.dtype != dtype or is_masked:
            (result,) = self.kit.reduce(call.only(op).replace(dtype=dtype, fill=1, exact=False))
        return result.reshape(self.shape)

    def quantile(self, q: float, method: str) -> Array:
        call = self.call.replace(ops=["quantile"], q=q, method=method, dtype=self.dtype, fill=1, ddof=0.0)
        return self.kit.reduce(call)[0].reshape(self.shape)

    def over(self, results: Array, divisor: Any) -> Array:
        """Their quotient in a wide type, and 0 where the divisor is."""
        xp, results = self.kit.xp, self.kit.convert(results, self.wide)
        if type(divisor) in (int, float):
            return results / divisor if divisor else results * 0
        if not hasattr(divisor, "shape"):  # A symbol.
            divisor = self.kit.scalar(divisor, self.real, results)
        return results / xp.where(divisor == 0, math.inf, divisor)


def both(*masks: Array) -> Array:
    """None stands for all."""
    given = [each for each in masks if each is not None]
    return functools.reduce(operator.and_, given) if given else None
