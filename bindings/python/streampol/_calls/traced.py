"""Hands a call of `reduce` or its kin to the framework that is tracing it.

`torch.compile` reads this code, so it is plain Python that changes nothing outside itself.
"""

import operator
from collections.abc import Sequence
from typing import Any

from .._core.errors import type_name
from .._inputs import OPERANDS
from .._transforms import operations_of
from .._transforms.reduction import NEEDS_NUM_KEYS, TAKES_NO_STREAM, Reduction
from .groups import Groups, as_integers
from .ops import Op

_FLAGS = ("each", "keepdims", "exact", "skip_nan")


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple, range)) else [value]


def as_reduce(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of the function `name`, as those of `reduce`."""
    if name == "dot":
        return {**given, "x": given["u"], "weights": given["v"]}
    if name == "quantile":
        return {**given, "op": "quantile"}
    if name == "softmax":
        return {**given, "op": "log_softmax" if given.get("log") else "softmax"}
    return given


def find_obstacle(library: str, given: dict[str, Any]) -> str | None:
    """Why the call cannot be recorded."""
    as_array = operations_of(library).as_array
    if given.get("stream") is not None:
        return TAKES_NO_STREAM
    if not all(isinstance(op, str) for op in _as_list(given.get("op", "sum"))):
        return "a tracer records only the built-in ops: make the call outside"
    named = [("x", each) for each in _as_list(given["x"])] + [(name, given.get(name)) for name in OPERANDS]
    for name, array in named:
        if array is not None and as_array(array.keys if isinstance(array, Groups) else array) is None:
            return (
                f"in a traced call, {name} must be an array of the tracer's library, not {type_name(array)}"
            )
    for name in ("h_init", "fill", "q"):
        if not all(each is None or _is_number(each) for each in _as_list(given.get(name))):
            return f"in a traced call, {name} must be a number" + ", or a list of them" * (name == "q")
    keys = given.get("keys")
    return (
        NEEDS_NUM_KEYS
        if keys is not None and not isinstance(keys, Groups) and given.get("num_keys") is None
        else None
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float, complex)) or type(value).__module__ == "numpy"


def _plain_number(value: Any) -> Any:
    return value.item() if type(value).__module__ == "numpy" else value


def _dtype_name(dtype: Any) -> str | None:
    return None if dtype is None else dtype.__name__ if isinstance(dtype, type) else str(dtype)


def _for_each_op(name: str, value: Any, ops: Sequence[str]) -> list[Any]:
    values = _as_list(value) if isinstance(value, (list, tuple)) else [value] * len(ops)
    if len(values) != len(ops):
        raise ValueError(f"there are {len(ops)} ops, but {name} has {len(values)} values")
    return values


def _read_q(q: Any) -> dict[str, Any]:
    is_array = type(q).__module__ == "numpy"
    values = q.tolist() if is_array else q
    if not isinstance(values, (list, tuple, range)):
        return {"q": values}
    are_whole = len(values) > 0 and all(isinstance(each, int) for each in values)
    q_type = "q" if are_whole else "f" if is_array and q.itemsize <= 4 else "d"
    return {"qs": [float(each) for each in values], "q_type": q_type}


def record(library: str, given: dict[str, Any]) -> Any:
    operations, fields = operations_of(library), {name: bool(given.get(name)) for name in _FLAGS}
    options: dict[str, Any] = {
        "num_keys": given.get("num_keys"),
        "num_items": given.get("num_items"),
        **fields,
    }
    for name in OPERANDS:
        array = given.get(name)
        if isinstance(array, Groups):
            if name == "index":
                array._check_as_index()
            elif options["num_keys"] is None:
                options["num_keys"] = array.counts.shape[0]
            options[f"sorted_{name}"], array = operations.usable_sort(array._sorted), array.keys
        options[name] = None if array is None else operations.as_array(array)
    options["keys"] = options["keys"] if options["keys"] is None else as_integers(options["keys"])
    if given.get("axis") is not None:
        options["axis"] = [operator.index(each) for each in _as_list(given["axis"])]
    options |= _read_q(given.get("q"))
    call = Reduction(
        [operations.as_array(each) for each in _as_list(given["x"])],
        is_list=isinstance(given["x"], (list, tuple)),
        h_init=_plain_number(given.get("h_init")),
        ddof=float(given.get("ddof", 0)),
        method=given.get("method", "linear"),
        **options,
    )

    asked = given.get("op", "sum")
    ops = [op.value if isinstance(op, Op) else op for op in _as_list(asked)]
    dtypes = [
        _dtype_name(dtype) or operations.default_dtype(op, call)
        for op, dtype in zip(ops, _for_each_op("dtype", given.get("dtype"), ops), strict=True)
    ]
    fills = [_plain_number(each) for each in _for_each_op("fill", given.get("fill"), ops)]
    if all(dtype == dtypes[0] for dtype in dtypes) and not isinstance(given.get("fill"), (list, tuple)):
        results = operations.record(call.replace(ops=ops, dtype=dtypes[0], fill=fills[0]))
    else:  # No result depends on the other ops of its call.
        results = [
            operations.record(call.only(op).replace(dtype=dtype, fill=fill))[0]
            for op, dtype, fill in zip(ops, dtypes, fills, strict=True)
        ]
    return tuple(results) if isinstance(asked, (list, tuple)) else results[0]
