"""Exact sums of Dask arrays, and a scope for each Dask task. It needs `pip install streampol[dask]`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

try:
    import dask.array as da
    import distributed
except ImportError as error:
    raise ModuleNotFoundError(
        f"streampol.dask needs Dask ({error}): pip install 'streampol[dask]'"
    ) from error

import numpy as np

from ._calls.accumulator import Accumulator
from ._calls.reduce import reduce
from ._core.errors import type_name
from ._ffi import lib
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
    if not isinstance(array, da.Array):
        raise TypeError(f"expected a Dask array, not {type_name(array)}")
    # The library checks the arguments now, on an array of no size, and gives the result's type.
    sample = reduce(np.zeros((0,) * array.ndim, array.dtype), op, axis=axis, dtype=dtype, exact=True)
    axes = (
        tuple(range(array.ndim))
        if axis is None
        else tuple(sorted(int(each) % array.ndim for each in np.ravel(axis)))
    )
    meta = da.utils.meta_from_array(array._meta, array.ndim if keepdims else sample.ndim, sample.dtype)
    if all(array.numblocks[each] == 1 for each in axes):  # Then no result needs a state, of 73 words.
        options = {"op": op, "axis": axes, "keepdims": keepdims, "exact": True, "skip_nan": skip_nan}
        return da.reduction(
            array,
            _unchanged,
            functools.partial(_reduce_chunk, result=meta, options=options),
            axes,
            keepdims,
            sample.dtype,
            concatenate=False,
            meta=meta,
            name=f"exact-{op}",
        )
    if sample.dtype.kind in "iu":  # Integers wrap, in any order.
        return array.sum(axes, sample.dtype, keepdims)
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


def _aligned(x: Any) -> Any:
    """An array that has crossed the wire is a view of the message, at any address."""
    return x.copy() if isinstance(x, np.ndarray) and not x.flags.aligned else x


def _leaves(nested: Any) -> list[Any]:
    return (
        [leaf for each in nested for leaf in _leaves(each)]
        if isinstance(nested, list)
        else [_aligned(nested)]
    )


def _unchanged(x: Any, **_: object) -> Any:
    return x


def _reduce_chunk(nested: Any, result: Any, options: dict[str, Any], **_: object) -> Any:
    (x,) = _leaves(nested)
    return reduce(x, dtype=result.dtype, **options)


def _accumulate(x: Any, axis: tuple[int, ...], skip_nan: bool, **_: object) -> Any:
    """The states of a chunk's real and imaginary parts, as one array on the host."""
    x = _aligned(x)
    parts = [x.real, x.imag] if x.dtype.kind == "c" else [x]
    if skip_nan and x.dtype.kind == "c":  # A NaN in either part leaves both out.
        parts = [np.where(np.isnan(x), np.nan, part) for part in parts]
    shape = tuple(1 if each in axis else extent for each, extent in enumerate(x.shape))
    states = np.empty((len(parts), *shape, lib.STREAMPOL_STATE_WORDS), "int64")
    for part, state in zip(parts, states, strict=True):
        accumulator = Accumulator(shape)
        accumulator.add(part, axis, skip_nan=skip_nan)
        accumulator.state(out=state)
    return states


def _merge(nested: Any, **_: object) -> Any:
    return Accumulator.from_state(functools.reduce(np.add, _leaves(nested))).state()


def _round(nested: Any, axis: tuple[int, ...], keepdims: bool, op: str, result: Any, **_: object) -> Any:
    states = _merge(nested)
    rounded = np.zeros(states.shape[1:-1], result.dtype)
    parts = [rounded.real, rounded.imag] if len(states) == 2 else [rounded]
    for part, state in zip(parts, states, strict=True):
        Accumulator.from_state(state).result(op=op, out=part)
    return da.utils.asarray_safe(rounded if keepdims else rounded.squeeze(axis), like=result)


class ScopePlugin(distributed.WorkerPlugin):  # type: ignore[misc]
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
