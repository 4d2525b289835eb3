"""Exact sums of Dask arrays, and a scope for each Dask task. It needs `pip install streampol[dask]`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

try:
    import dask.array as da
except ImportError as error:
    raise ModuleNotFoundError(
        f"streampol.dask needs Dask ({error}): pip install 'streampol[dask]'"
    ) from error

try:
    from distributed import WorkerPlugin
except ImportError:  # Only a cluster has it, and so a use for the plugin.
    WorkerPlugin = object

import numpy as np

from ._calls.accumulator import Accumulator
from ._calls.reduce import reduce
from ._core.errors import type_name
from ._ffi import lib
from ._inputs.converter import layers_of
from ._inputs.items import NAT
from ._inputs.times import mean_of_ticks
from ._scopes.current import working_streams
from ._scopes.scope import scope

__all__ = ["ScopePlugin", "mean", "sum"]

_Result = TypeVar("_Result")


def sum(
    array: Any,
    axis: int | Sequence[int] | None = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Any:
    """The lazy `streampol.reduce(array, "sum", exact=True)` of a Dask array with NumPy or CuPy chunks.

    Its bits do not depend on the chunks, the workers or the order in which they run.
    Masked items are left out.
    """
    return _reduce_exactly(array, "sum", axis, dtype, keepdims, skip_nan)


def mean(
    array: Any,
    axis: int | Sequence[int] | None = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    skip_nan: bool = False,
) -> Any:
    """The same for the mean: the true quotient, rounded once."""
    return _reduce_exactly(array, "mean", axis, dtype, keepdims, skip_nan)


def _reduce_exactly(array: Any, op: str, axis: Any, dtype: Any, keepdims: bool, skip_nan: bool) -> Any:
    array = layers_of(array)[-1]
    if not isinstance(array, da.Array):
        raise TypeError(f"expected a Dask array, not {type_name(array)}")
    if array.dtype == object:
        raise TypeError("the chunks of an array of objects may differ in type; convert it with astype")
    # The library checks the arguments now, on an array of no size, and gives the result's type.
    sample = reduce(np.zeros((0,) * array.ndim, array.dtype), op, axis=axis, dtype=dtype, exact=True)
    axes = (
        tuple(range(array.ndim))
        if axis is None
        else tuple(sorted(int(each) % array.ndim for each in np.ravel(axis)))
    )
    like = np.asarray(array._meta) if isinstance(array._meta, np.ndarray) else array._meta  # with no mask
    meta = da.utils.meta_from_array(like, array.ndim if keepdims else sample.ndim, sample.dtype)
    options = {"op": op, "dtype": dtype, "exact": True, "skip_nan": skip_nan}
    if all(array.numblocks[each] == 1 for each in axes):  # Then no result needs a state, of 73 words.
        return da.reduction(
            array,
            _unchanged,
            functools.partial(_reduce_chunk, options=options),
            axes,
            keepdims,
            sample.dtype,
            concatenate=False,
            meta=meta,
            name=f"exact-{op}",
        )
    if sample.dtype.kind == "m" and op == "mean":
        return _mean_of_durations(array, axes, keepdims, skip_nan)
    if sample.dtype.kind in "ium":  # Integers wrap, in any order.
        return _add_up(array, options, axes, keepdims, meta)
    return da.reduction(
        array,
        functools.partial(_accumulate, skip_nan=skip_nan),
        functools.partial(_round, op=op, result=meta),
        axes,
        keepdims,
        sample.dtype,
        combine=_merge,
        concatenate=False,
        meta=meta,
        name=f"exact-{op}",
    )


def _add_up(array: Any, options: dict[str, Any], axes: tuple[int, ...], keepdims: bool, meta: Any) -> Any:
    """The sum of the chunks' own results."""
    chunk = functools.partial(_reduce_chunk, options=options)
    total = functools.partial(_reduce_chunk, options={"dtype": options.get("dtype")})
    return da.reduction(array, chunk, total, axes, keepdims, meta.dtype, meta=meta, name="exact-sum")


def _mean_of_durations(array: Any, axes: tuple[int, ...], keepdims: bool, skip_nan: bool) -> Any:
    sums = sum(array, axes, keepdims=keepdims, skip_nan=skip_nan).astype("int64")
    ticks = da.ma.masked_equal(array.astype("int64"), NAT)
    counts = _add_up(ticks, {"op": "count"}, axes, keepdims, sums._meta)
    means = da.map_blocks(mean_of_ticks, mean(ticks, axes, keepdims=keepdims), sums, counts, dtype="int64")
    return da.where((sums == NAT) | (counts == 0), NAT, means).astype(array.dtype.newbyteorder("="))


def _leaves(nested: Any) -> list[Any]:
    return [leaf for each in nested for leaf in _leaves(each)] if isinstance(nested, list) else [nested]


def _unchanged(x: Any, **_: object) -> Any:
    return x


def _reduce_chunk(
    nested: Any, axis: tuple[int, ...], keepdims: bool, options: dict[str, Any], **_: object
) -> Any:
    (x,) = _leaves(nested)
    return reduce(x, axis=axis, keepdims=keepdims, **options)


def _accumulate(x: Any, axis: tuple[int, ...], skip_nan: bool, **_: object) -> Any:
    """The states of a chunk's real and imaginary parts, as one array on the host."""
    parts = [x.real, x.imag] if x.dtype.kind == "c" else [x]
    kept = ~np.isnan(x) if skip_nan and x.dtype.kind == "c" else None  # A NaN in either part leaves both out.
    shape = tuple(1 if each in axis else extent for each, extent in enumerate(x.shape))
    states = np.empty((len(parts), *shape, lib.STREAMPOL_STATE_WORDS), "int64")
    for part, state in zip(parts, states, strict=True):
        accumulator = Accumulator(shape)
        accumulator.add(part, axis, where=kept, skip_nan=skip_nan)
        accumulator.state(out=state)
    return states


def _merge(nested: Any, **_: object) -> Any:
    # From 0, since a state that has crossed the wire is a view of the message, at any address.
    return Accumulator.from_state(functools.reduce(np.add, _leaves(nested), 0)).state()


def _round(nested: Any, axis: tuple[int, ...], keepdims: bool, op: str, result: Any, **_: object) -> Any:
    states = _merge(nested)
    rounded = np.zeros(states.shape[1:-1], result.dtype)
    parts = [rounded.real, rounded.imag] if len(states) == 2 else [rounded]
    for part, state in zip(parts, states, strict=True):
        Accumulator.from_state(state).result(op=op, out=part)
    return da.utils.asarray_safe(rounded if keepdims else rounded.squeeze(axis), like=result)


class ScopePlugin(WorkerPlugin):  # type: ignore[misc]
    """Runs each Dask task in a `streampol.scope()`, so that a worker's threads overlap on its GPU.

    `client.register_plugin(ScopePlugin())` installs it. A task ends once its streams' work is done,
    because Dask may give its result to any thread, or free its inputs.
    """

    name = "streampol-scope"
    idempotent = True

    def setup(self, worker: Any) -> None:
        # The pool itself stays, because the worker looks at its type and its threads.
        pool = worker.executors["default"]
        if "ThreadPoolExecutor" not in type(pool).__name__:
            raise TypeError(f"ScopePlugin needs a worker with a thread pool, not {type_name(pool)}")
        pool.submit = functools.partial(type(pool).submit, pool, _run_in_scope)

    def teardown(self, worker: Any) -> None:
        vars(worker.executors["default"]).pop("submit", None)


def _run_in_scope(task: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> _Result:
    with scope():
        result = task(*args, **kwargs)
        for stream in working_streams():  # Beside a GPU's, there is the host's.
            stream.synchronize()
    return result
