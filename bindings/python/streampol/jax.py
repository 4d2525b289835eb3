"""The segment reductions of `jax.ops`, with the same bits on every run.

Importing this also makes `Groups` a pytree, so that one can be an argument of a function under `jax.jit`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from ._calls.groups import Groups
from ._transforms.jax_ops import KIT, usable_sort
from ._transforms.reduction import NEEDS

__all__ = ["segment_max", "segment_min", "segment_prod", "segment_sum"]

_OPS_OF_BOOLS = {"sum": "any", "prod": "all"}


def _rebuild_groups(is_from_ids: bool, arrays: Any) -> Groups:
    groups = Groups.__new__(Groups)
    groups.keys, groups._sorted, groups.counts, groups.ids = arrays
    groups._is_from_ids = is_from_ids
    return groups


jax.tree_util.register_pytree_node(
    Groups,
    lambda each: ((each.keys, usable_sort(each._sorted), each.counts, each.ids), each._is_from_ids),
    _rebuild_groups,
)


@partial(jax.jit, static_argnames=("op", "count", "are_sorted", "clips"))
def _reduce_segments(data: Any, ids: Any, op: str, count: int, are_sorted: bool, clips: bool) -> Any:
    row = data.shape[1:]
    data, ids = jnp.broadcast_to(data, (*ids.shape, *row)).reshape(ids.size, *row), ids.reshape(-1)
    op = _OPS_OF_BOOLS.get(op, op) if data.dtype == bool else op
    if count > jnp.iinfo(ids.dtype).max or jnp.issubdtype(ids.dtype, jnp.unsignedinteger):
        ids = jnp.minimum(ids, min(count, jnp.iinfo(ids.dtype).max)).astype(KIT.index_type)
    if clips:
        ids = jnp.clip(ids, 0, count - 1)
    if are_sorted and ids.size:
        # Negative ids often pad the end too.
        ids = jnp.where((ids < 0) & (jnp.arange(ids.size) > jnp.argmax(ids >= 0)), count, ids)
        offsets = jnp.searchsorted(ids, jnp.arange(count + 1, dtype=ids.dtype), method="scan_unrolled")
        return KIT.reduce_one(data, op, offsets=offsets, dtype=data.dtype)
    return KIT.reduce_one(data, op, keys=jnp.where(ids < count, ids, -1), num_keys=count, dtype=data.dtype)


def _segment_function(op: str) -> Callable[..., Any]:
    def function(
        data: Any,
        segment_ids: Any,
        num_segments: int | None = None,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        bucket_size: int | None = None,
        mode: Any = None,
    ) -> Any:
        data, ids = jnp.asarray(data), jnp.asarray(segment_ids)
        if not jnp.issubdtype(ids.dtype, jnp.integer):
            raise TypeError(f"segment_ids must be integers, not {ids.dtype}")
        count = (
            jnp.max(ids, initial=-1 if ids.dtype.kind == "i" else 0) + 1
            if num_segments is None
            else num_segments
        )
        if isinstance(count, jax.core.Tracer):
            raise ValueError(NEEDS + "num_segments, as a static argument")
        if count < 0:
            raise ValueError(f"num_segments must not be negative, and is {count}")
        clips = (
            mode is not None and jax.lax.GatherScatterMode.from_any(mode) == jax.lax.GatherScatterMode.CLIP
        )
        return _reduce_segments(data, ids, op, int(count), bool(indices_are_sorted), clips)

    function.__name__ = function.__qualname__ = f"segment_{op}"
    function.__doc__ = f"""`jax.ops.segment_{op}`: the {op} of the rows of `data` that have each id.

    An id outside `[0, num_segments)` leaves its row out, unless `mode` is "clip". `indices_are_sorted` saves
    a sort, and must be true to its word. `unique_indices` and `bucket_size` are not needed, and change
    nothing.
    """
    return function


segment_sum = _segment_function("sum")
segment_prod = _segment_function("prod")
segment_min = _segment_function("min")
segment_max = _segment_function("max")
