"""The reduction calls. Each reads its arrays, picks the stream and makes one call into the library."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from .._core.streams import StreamLike
from .._core.uncompiled import uncompiled
from .entry import runs_in_c
from .explain import explain_call, explain_stream
from .ops import Ops
from .plan import Plan
from .retry import plain_or_converted

if TYPE_CHECKING:
    from .conversion import Conversion

Axes = SupportsIndex | Sequence[SupportsIndex]


@runs_in_c
def reduce_into(
    d_in: object,
    d_out: object,
    op: Ops = "sum",
    *,
    num_items: SupportsIndex | None = None,
    h_init: object = None,
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    index: object = None,
    where: object = None,
    weights: object = None,
    fill: object = None,
    each: bool = False,
    exact: bool = False,
    skip_nan: bool = False,
    ddof: float = 0,
    q: object = None,
    method: str = "linear",
    stream: StreamLike | None = None,
) -> None:
    """Reduces `d_in` into `d_out`, on the same device: all of it, or by `axis`, `offsets` or `keys`.

    Args:
        d_in: Any array with DLPack, `__cuda_array_interface__` or the buffer protocol, with any strides.
            A list of arrays is reduced whole, as one. Other data, such as a list of numbers or a column
            of pandas or Arrow, is converted, and its missing items are left out.
        d_out: An array of the result's shape, with or without the reduced axes, or a tuple with one for
            each op. It is never converted, and a refused call leaves it alone.
        op: An `Op` or its string, or a tuple of them, which share one read of the input. Or a `CustomOp`.
        num_items: Take only the first items of a one-dimensional or contiguous input.
        h_init: A number, or a host array of one item, that joins each result once. It is copied at
            once, with no wait for queued work.
        axis: The axis or axes to reduce. With `offsets` or `keys`, the one that they divide, by default 0.
        offsets: An array of the n + 1 boundaries of n segments of rows.
        keys: An array with an integer for each row: the output's row that it joins. Rows with a negative
            key are left out. Or a `Groups`.
        index: With `offsets` or `keys`: reduce `d_in.take(index, axis)`, which is never built. If it is a
            `Groups`, a backward need not sort it.
        where: Bools that broadcast to the input. Items are left out where they are false.
        weights: As for `numpy.average`, and for `sum`, `mean`, `var`, `std` and `logsumexp`.
        fill: The result where no item is left. For a tuple of ops it may be a tuple.
        each: For a list: give each array a result of its own, in one output.
        exact: For `sum`, `mean`, `norm1` and `norm2`: give the true result, rounded once.
        skip_nan: Leave out every NaN.
        ddof: `var` and `std` divide by the number of items less this.
        q, method: For the op `quantile`, as for the function of that name. `q` is 0.5 by default.
        stream: Where to queue the work. By default that is the current stream of the input's library
            (CuPy, PyTorch), else `current_stream()`. Host arrays with no stream are finished on return.
    """


@runs_in_c
def reduce(
    x: object,
    op: Ops = "sum",
    *,
    dtype: object = None,
    keepdims: bool = False,
    num_keys: SupportsIndex | None = None,
    num_items: SupportsIndex | None = None,
    h_init: object = None,
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    index: object = None,
    where: object = None,
    weights: object = None,
    fill: object = None,
    each: bool = False,
    exact: bool = False,
    skip_nan: bool = False,
    ddof: float = 0,
    q: object = None,
    method: str = "linear",
    stream: StreamLike | None = None,
) -> Any:
    """Reduces `x` into a new array of its own library, on its device. A tuple of ops gives a tuple.

    Args:
        dtype: The result's type, by default the one that NumPy would give, or for a `CustomOp` its own,
            else the input's. For a tuple of ops it may be a tuple.
        keepdims: Keep each reduced axis, with an extent of 1.
        num_keys: The number of rows of a result by `keys`. A GPU needs it. On the host it defaults to the
            largest key plus one, and finding that waits for the host streams that may write the keys.

    The other arguments are those of `reduce_into`. PyTorch and JAX can trace, batch and differentiate it.
    """


@runs_in_c
def dot(
    u: object, v: object, *, axis: Axes | None = None, exact: bool = False, stream: StreamLike | None = None
) -> Any:
    """The sum of `u * v`, with no conjugate and no temporary array. It is `reduce(u, weights=v)`.

    Unlike `numpy.dot`, it never multiplies matrices.
    """


@runs_in_c
def quantile(
    x: object,
    q: object,
    *,
    method: str = "linear",
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    num_keys: SupportsIndex | None = None,
    where: object = None,
    index: object = None,
    skip_nan: bool = False,
    fill: object = None,
    dtype: object = None,
    keepdims: bool = False,
    stream: StreamLike | None = None,
) -> Any:
    """The `q`-th quantile of the items that `reduce` would put together, as `numpy.quantile` has it.

    Args:
        q: A number from 0 to 1, or a sequence or host array of them, which gives the result a new first axis.
        method: What a quantile is where it falls between two items: `"linear"`, `"midpoint"`, or one of the
            two with `"lower"`, `"higher"` or `"nearest"`.

    The other arguments are those of `reduce`. A NaN gives NaN unless `skip_nan`, and so do no items.
    """


@runs_in_c
def softmax(
    x: object,
    *,
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    num_keys: SupportsIndex | None = None,
    log: bool = False,
    stream: StreamLike | None = None,
) -> Any:
    """A new array of `x`'s shape: each `exp(item)` over the sum of those that `reduce` would put with it.

    With `log`, the logarithm of that. A row with a negative key, or outside the offsets, gets 0, or -inf.
    """


@uncompiled
def prepare(
    d_in: object,
    d_out: object,
    op: Ops = "sum",
    *,
    num_items: SupportsIndex | None = None,
    h_init: object = None,
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    index: object = None,
    where: object = None,
    weights: object = None,
    fill: object = None,
    each: bool = False,
    exact: bool = False,
    skip_nan: bool = False,
    ddof: float = 0,
    q: object = None,
    method: str = "linear",
    stream: StreamLike | None = None,
) -> Plan:
    """Checks and plans what `reduce_into` would do, and returns a function that runs it.

    `h_init`, and a list of arrays, are copied now. `stream` serves the runs that name none.
    An array that needs conversion gets it at each run.
    """
    return plain_or_converted(locals(), Plan._from_call, _plan_conversion)


def _plan_conversion(conversion: "Conversion") -> Plan:
    from .converting_plan import ConvertingPlan  # It imports NumPy.

    return ConvertingPlan.of(conversion)


def explain(
    x: object = None,
    stream: StreamLike | None = None,
    *,
    op: Ops = "sum",
    dtype: object = None,
    keepdims: bool = False,
    num_keys: SupportsIndex | None = None,
    num_items: SupportsIndex | None = None,
    h_init: object = None,
    axis: Axes | None = None,
    offsets: object = None,
    keys: object = None,
    index: object = None,
    where: object = None,
    weights: object = None,
    fill: object = None,
    each: bool = False,
    exact: bool = False,
    skip_nan: bool = False,
    ddof: float = 0,
    q: object = None,
    method: str = "linear",
) -> str:
    """What `reduce` would do with these arguments: its stream and why, its waits, and the planner's choice.

    With no `x`, which stream `current_stream()` gives. The words are for people, and may change.
    """
    if x is None:
        return explain_stream(stream)
    return plain_or_converted(locals(), explain_call, _explain_conversion)


def _explain_conversion(conversion: "Conversion") -> str:
    names = ", ".join(conversion.changes())
    return f"{explain_call(conversion.to_call())}\nconverted first: {names}"
