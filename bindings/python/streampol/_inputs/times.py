"""`datetime64` and `timedelta64`. They are reduced as int64, whose least value is NaT."""

from typing import Any

import numpy as np

from .._native import Call
from .items import NAT, are_times, check_range

_OF_NUMBERS = ("count", "count_nonzero", "any", "all")
_OF_PLACES = ("argmin", "argmax")
_OF_DATES = ("min", "max", "median", "quantile", *_OF_PLACES, *_OF_NUMBERS)
_OPS = {"M": _OF_DATES, "m": ("sum", "mean", *_OF_DATES)}
_SHAPE = ("x", "axis", "offsets", "keys", "index", "where", "num_items", "num_keys", "keepdims")


def mean_of_ticks(rounded: Any, sums: Any, counts: Any) -> Any:
    """Cut toward zero, as in NumPy. The sums may have wrapped, so they only correct the `rounded` means."""
    near = np.clip(np.nan_to_num(rounded), -(2.0**63), 2.0**63 - 1024).astype(np.int64)
    whole, rest = np.divmod(np.subtract(sums, np.multiply(near, counts)), np.maximum(counts, 1))
    floor = np.add(near, whole)
    return np.add(floor, (floor < 0) & (rest != 0))


class Times:
    """A call whose input `x` is the int64 view of items of `dtype`. It runs at once, as several calls."""

    def __init__(self, dtype: Any, arguments: dict[str, Any], ops: list[Any]) -> None:
        self._dtype, self._arguments, self._ops = dtype, arguments, ops
        for op in ops:
            if op not in _OPS[dtype.kind]:
                raise TypeError(f"{dtype} has no {op}; its ops are {', '.join(_OPS[dtype.kind])}")
        for name in ("weights", "dtype", "ddof"):
            if arguments.get(name) is not None and (name != "ddof" or arguments[name]):
                raise TypeError(f"{dtype} takes no {name}; divide by a unit of time to get numbers")
        fill, outputs = arguments.get("fill"), arguments.get("d_out")
        is_tuple = isinstance(arguments.get("op"), (list, tuple))
        self._fills = list(fill) if is_tuple and isinstance(fill, (list, tuple)) else [fill] * len(ops)
        self._outputs: Any = outputs if is_tuple or outputs is None else [outputs]
        if len(self._fills) != len(ops):
            raise ValueError(f"there are {len(ops)} ops, but fill has {len(self._fills)} values")
        self._shape = {name: arguments[name] for name in _SHAPE if name in arguments}
        if "d_out" in arguments:
            self._read_outputs()

    def _read_outputs(self) -> None:
        outputs = self._outputs
        if not isinstance(outputs, (list, tuple)) or [type(out) for out in outputs] != [np.ndarray] * len(
            self._ops
        ):
            raise TypeError(f"an input of {self._dtype} needs a NumPy array as the output of each op")
        if not all(out.flags.writeable for out in outputs):
            raise ValueError("the output array is read-only")
        if self._shape.get("keys") is not None:  # The output says how many there are.
            axis = int(np.ravel(self._shape.get("axis") or 0)[0]) % max(self._shape["x"].ndim, 1)
            axis += np.ndim(self._arguments.get("q"))
            self._shape["num_keys"] = outputs[0].shape[axis] if axis < outputs[0].ndim else 1

    def first_call(self) -> Call:
        """The count that comes ahead of the others."""
        return Call(**self._shape, op="count")

    def run(self) -> list[Any]:
        results = self._results()
        if self._outputs is not None:
            self._check(results)
            for result, out in zip(results, self._outputs, strict=True):
                out[...] = result.reshape(out.shape)
        return results

    def check_outputs(self) -> None:
        """Raises what `run` would, and writes nothing."""
        self._check(self._results())

    def _check(self, results: list[Any]) -> None:
        for result, out in zip(results, self._outputs, strict=True):
            if result.squeeze().shape != out.squeeze().shape:
                raise ValueError(f"the output has the shape {out.shape}, but the result {result.shape}")
            if are_times(out) != are_times(result) or not np.can_cast(result.dtype, out.dtype):
                raise TypeError(f"an output of {out.dtype} cannot hold a result of {result.dtype}")
            check_range(result, out.dtype)

    def _results(self) -> list[Any]:
        counts = self.first_call().run_into_new()
        return [self._result(op, fill, counts) for op, fill in zip(self._ops, self._fills, strict=True)]

    def _ask(self, op: str, **options: Any) -> Any:
        return Call(**self._shape, op=op, **options).run_into_new()

    def _ticks(self, time: Any, name: str) -> int:
        given = np.asarray(time)
        if (
            given.dtype.kind != self._dtype.kind
            or given.size != 1
            or np.ma.is_masked(time)
            or not np.can_cast(given.dtype, self._dtype)
        ):
            raise TypeError(
                f"{name} must be one {self._dtype} of NumPy's, or of a coarser unit, not {time!r}"
            )
        check_range(given, self._dtype)
        return int(given.astype(self._dtype).view(np.int64).item())

    def _result(self, op: str, fill: Any, counts: Any) -> Any:
        first = self._arguments.get("h_init")
        if op in _OF_NUMBERS:
            return self._ask(op, h_init=first, fill=fill)
        first = None if first is None else self._ticks(first, "h_init")
        if first == NAT and self._arguments.get("skip_nan"):
            first = None
        counts = counts + (first is not None)
        has_nat = self._ask("min", h_init=first, fill=0) == NAT
        if op in _OF_PLACES:  # The first NaT wins both.
            places = self._ask(op, h_init=first, fill=fill)
            return np.where(has_nat, self._ask("argmin", h_init=first), places) if has_nat.any() else places
        if op == "mean":
            ticks = mean_of_ticks(self._ask("mean", h_init=first), self._ask("sum", h_init=first), counts)
        elif op in ("median", "quantile"):
            ticks = self._quantile(op, first, counts)
        else:
            ticks = self._ask(op, h_init=first, fill=None if fill is None else 0)
        empty = self._ticks(fill, "fill") if fill is not None else 0 if op == "sum" else NAT
        return np.where(counts == 0, empty, np.where(has_nat, NAT, ticks)).view(self._dtype)

    def _quantile(self, op: str, first: int | None, counts: Any) -> Any:
        """NumPy's arithmetic, on the two items that the result lies between."""
        q, method = self._arguments.get("q"), self._arguments.get("method", "linear")
        q = 0.5 if q is None else q
        if method not in ("linear", "midpoint"):
            return self._ask("quantile", q=q, method=method, h_init=first, fill=0)
        low, high = (
            self._ask("quantile", q=q, method=each, h_init=first, fill=0) for each in ("lower", "higher")
        )
        if op == "median" and self._dtype.kind == "m":  # The mean of the two, rounded toward zero.
            floor = (low >> 1) + (high >> 1) + (low & high & 1)
            return floor + ((floor < 0) & ((low ^ high) & 1 == 1))
        share = 0.5 if method == "midpoint" else np.multiply.outer(np.asarray(q, float), counts - 1) % 1
        gap = np.subtract(high, low).astype(np.uint64)
        step = (gap * np.minimum(share, 1 - share)).astype(np.uint64).astype(np.int64)
        return np.where(np.less(share, 0.5), np.add(low, step), np.subtract(high, step))
