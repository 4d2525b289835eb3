"""The calls, with the signatures of `cuda.compute`."""

from typing import Any, SupportsIndex

from .. import reduce_into as _reduce_into
from ._built_in import library_op
from ._records import canonical
from ._reduction import Reduction
from ._seam import Cache, StreamLike, uncompiled
from .determinism import Determinism
from .op import OpKind

__all__ = ["make_reduce_into", "make_segmented_reduce", "reduce_into", "segmented_reduce"]

# No temporary storage is needed, but some allocators refuse a size of zero.
_TEMPORARY_BYTES = 1

# By (op, and the types of the input, h_init and the output).
_library_ops: Cache[Any, str] = Cache(lambda key: library_op(key[0], *map(canonical, key[1:])))


def _plain_op(d_in: Any, d_out: Any, op: object, h_init: Any) -> str:
    """The library's op for the commonest call, which then costs little more than `streampol.reduce_into`."""
    try:
        if type(op) is OpKind and len(d_in.shape) == 1 and d_out.shape in ((1,), ()):
            return _library_ops[op, d_in.dtype, h_init.dtype, d_out.dtype]
    except (AttributeError, TypeError):
        pass
    return ""


@uncompiled
def reduce_into(
    *,
    d_in: object,
    d_out: object,
    num_items: SupportsIndex | None = None,
    op: object,
    h_init: object = None,
    stream: StreamLike | None = None,
    determinism: Determinism = Determinism.RUN_TO_RUN,
    compute_capability: object = None,
) -> None:
    """Reduces the first `num_items` of `d_in`, or all, into the first item of `d_out`.

    Args:
        d_in: An array or an iterator.
        d_out: An array or an output iterator.
        op: An `OpKind`, a `RawOp` or a Python function. It must be associative and commutative.
        h_init: A host array of one item, or a struct. It joins the result, and the op works in its type.
            Without it the op works in the items' type, and no items leave `d_out` alone.
        stream: As for `streampol.reduce_into`.
        compute_capability: Not used: a kernel is compiled for the GPU of its arrays.
    """
    name = _plain_op(d_in, d_out, op, h_init) if determinism is Determinism.RUN_TO_RUN else ""
    if name:
        _reduce_into(d_in, d_out, name, num_items=num_items, h_init=h_init, stream=stream)
    else:
        Reduction(d_in, d_out, None, op, h_init, determinism, stream).run(num_items, False)


@uncompiled
def segmented_reduce(
    *,
    d_in: object,
    d_out: object,
    num_segments: SupportsIndex | None = None,
    start_offsets_in: object,
    end_offsets_in: object,
    op: object,
    h_init: object,
    max_segment_size: int | None = None,
    stream: StreamLike | None = None,
) -> None:
    """Reduces the items from each start offset to its end offset into one item of `d_out`.

    The work is shared out by items, so `max_segment_size` is not needed. The rest is as for `reduce_into`.
    """
    bounds = (start_offsets_in, end_offsets_in)
    Reduction(d_in, d_out, bounds, op, h_init, Determinism.RUN_TO_RUN, stream).run(num_segments, False)


class _Reducer:
    def __init__(self, determinism: Determinism) -> None:
        self._determinism = determinism

    @uncompiled
    def __call__(
        self,
        *,
        temp_storage: object,
        d_in: object,
        d_out: object,
        num_items: SupportsIndex | None = None,
        op: object,
        h_init: object = None,
        stream: StreamLike | None = None,
    ) -> int:
        """With `temp_storage=None` it only checks the call. Either way it gives the bytes to pass."""
        determinism = self._determinism
        if temp_storage is None:
            Reduction(d_in, d_out, None, op, h_init, determinism, stream).run(num_items, True)
        else:
            reduce_into(
                d_in=d_in,
                d_out=d_out,
                num_items=num_items,
                op=op,
                h_init=h_init,
                stream=stream,
                determinism=determinism,
            )
        return _TEMPORARY_BYTES


@uncompiled
def _reduce_segments(
    *,
    temp_storage: object,
    d_in: object,
    d_out: object,
    num_segments: SupportsIndex | None = None,
    start_offsets_in: object,
    end_offsets_in: object,
    op: object,
    h_init: object,
    max_segment_size: int | None = None,
    stream: StreamLike | None = None,
) -> int:
    """With `temp_storage=None` it only checks the call. Either way it gives the bytes to pass."""
    bounds = (start_offsets_in, end_offsets_in)
    Reduction(d_in, d_out, bounds, op, h_init, Determinism.RUN_TO_RUN, stream).run(
        num_segments, temp_storage is None
    )
    return _TEMPORARY_BYTES


@uncompiled
def make_reduce_into(
    *,
    d_in: object,
    d_out: object,
    op: object,
    h_init: object = None,
    determinism: Determinism = Determinism.RUN_TO_RUN,
    compute_capability: object = None,
) -> Any:
    """Checks and compiles a reduction, and gives a function with `temp_storage` that runs `reduce_into`."""
    Reduction(d_in, d_out, None, op, h_init, determinism, None).prepare()
    return _Reducer(determinism)


@uncompiled
def make_segmented_reduce(
    *,
    d_in: object,
    d_out: object,
    start_offsets_in: object,
    end_offsets_in: object,
    op: object,
    h_init: object,
    compute_capability: object = None,
) -> Any:
    """The same for `segmented_reduce`."""
    bounds = (start_offsets_in, end_offsets_in)
    Reduction(d_in, d_out, bounds, op, h_init, Determinism.RUN_TO_RUN, None).prepare()
    return _reduce_segments
