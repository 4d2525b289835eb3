"""What the rules need from PyTorch or JAX."""

import abc
import functools
from collections.abc import Sequence
from typing import Any

from .._core.dtypes import parse_dtype
from .reduction import Array, Reduction, Shape


class Kit(abc.ABC):
    """Each method can be traced and differentiated, and has the same bits on every run."""

    xp: Any  # `torch` or `jax.numpy`, for the functions that they share
    movedim: Any  # NumPy's `moveaxis`, a name that PyTorch cannot batch
    index_type: Any

    @abc.abstractmethod
    def reduce(self, call: Reduction) -> Sequence[Array]: ...

    @abc.abstractmethod
    def take(self, array: Array, index: Array, sorted_index: Array = None) -> Array:
        """The rows that `index` names, all of which exist."""

    @abc.abstractmethod
    def dot_rows(self, u: Array, u_index: Array, v: Array, v_index: Array) -> Array:
        """`streampol_dot_rows`."""

    @abc.abstractmethod
    def sort(self, keys: Array, num_keys: Any) -> Array:
        """What a `Groups` keeps of them, or None."""

    @abc.abstractmethod
    def dtype_named(self, name: str) -> Any: ...

    @abc.abstractmethod
    def astype(self, array: Array, dtype: Any) -> Array: ...

    @abc.abstractmethod
    def sign(self, array: Array) -> Array:
        """Each item over its magnitude, or 0."""

    @abc.abstractmethod
    def scalar(self, value: Any, dtype: Any, like: Array) -> Array:
        """A number, or a host array of one item, on the device of `like`."""

    @abc.abstractmethod
    def arange(self, count: Any, like: Array) -> Array: ...

    def reduce_one(self, array: Array, op: str = "sum", **options: Any) -> Array:
        return self.reduce(Reduction([array], ops=[op], **options))[0]

    def convert(self, array: Array, dtype: Any) -> Array:
        """A complex array gives a real type its real part."""
        if array.dtype == dtype:
            return array
        return self.astype(array if kind_of(dtype) == "c" else self.xp.real(array), dtype)

    def zeros(self, shape: Shape, dtype: Any, like: Array) -> Array:
        return self.xp.broadcast_to(self.scalar(0, dtype, like), shape)

    def pad(self, array: Array) -> Array:
        """With one more row, of zeros."""
        return self.xp.concatenate([array, self.zeros((1, *array.shape[1:]), array.dtype, array)])

    def with_full_operands(self, call: Reduction) -> Reduction:
        """Its weights and its mask have as many dimensions as its input."""
        ndim, weights, where = call.inputs[0].ndim, call.weights, call.where
        if weights is not None and weights.ndim < ndim:
            weights = self.movedim(widen(weights, ndim), tuple(range(weights.ndim)), tuple(call.axes))
        if where is not None and where.ndim < ndim:
            where = where.reshape((1,) * (ndim - where.ndim) + tuple(where.shape))
        return call.replace(weights=weights, where=where)


def widen(array: Array, ndim: int) -> Array:
    """With axes of extent 1 at its end."""
    return array.reshape(tuple(array.shape) + (1,) * (ndim - array.ndim))


@functools.cache
def kind_of(dtype: Any) -> str:
    """NumPy's letter for it, which is "f" for every float."""
    return parse_dtype(dtype).kind or "f"
