"""An array of which some items may be missing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Items:
    values: Any  # A missing item's place may hold anything.
    present: Any = None  # None if no item is missing. Else bools, and both are NumPy arrays of one shape.
    has_type: bool = True  # A column of nothing but nulls has none, and takes that of its neighbours.

    def reshaped(self, *shape: int) -> "Items":
        present = None if self.present is None else self.present.reshape(shape)
        return replace(self, values=self.values.reshape(shape), present=present)

    def zero_filled(self) -> Any:
        """The values, with 0 in each missing item's place."""
        if self.present is None:
            return self.values
        return np.where(self.present, self.values, np.zeros((), self.values.dtype))

    def present_values(self) -> Any:
        return self.values if self.present is None else self.values[self.present]

    def spread(self, some: Any, filler: object) -> Any:
        """Puts `some`, one for each of the `present_values`, at their places."""
        if self.present is None:
            return some
        everything = np.full(self.values.shape, filler, some.dtype)
        everything[self.present] = some
        return everything

    def keeping(self, kept: Any) -> "Items":
        """Those that are not `kept` are missing too. It is None, or broadcasts to the values."""
        if kept is None or kept.all():
            return self
        present = kept if self.present is None else self.present & kept
        return replace(self, present=np.broadcast_to(present, self.values.shape))


NAT = -(2**63)


def as_ticks(times: Items, nat_is_missing: bool) -> Items:
    """The int64 view of dates or durations."""
    ticks = Items(times.values.view(np.int64), times.present)
    return ticks.keeping(ticks.values != NAT) if nat_is_missing else ticks


def are_times(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "mM"


def check_range(times: Any, dtype: Any) -> None:
    """On the way to a finer unit, NumPy lets a time wrap around."""
    if are_times(times) and times.dtype != dtype:
        try:
            back = times.astype(dtype).astype(times.dtype)
            fits = np.array_equal(back, times, equal_nan=True)
        except OverflowError:
            fits = False
        if not fits:
            raise ValueError(
                f"a {times.dtype} is outside the range of {dtype}; give all times the coarser unit"
            )


def join(parts: Sequence[Items], how: Callable[[list[Any]], Any] = np.concatenate) -> Items:
    """One array, of the type that NumPy promotes the parts to."""
    dtype = next((part.values.dtype for part in parts if part.has_type), float)
    parts = [
        part if part.has_type else Items(np.zeros(part.values.shape, dtype), part.present) for part in parts
    ]
    if len({part.values.dtype.kind if are_times(part.values) else "" for part in parts}) > 1:
        types = " and ".join(sorted({str(part.values.dtype) for part in parts}))
        raise TypeError(f"{types} do not mix in one input; reduce them apart")
    # A missing time's place may not fit a finer unit, and NumPy 2.6 raises for that.
    values = how([part.zero_filled() if are_times(part.values) else part.values for part in parts])
    for part in parts if are_times(values) else ():
        check_range(part.present_values(), values.dtype)
    if all(part.present is None for part in parts):
        return Items(values)
    everything = [np.broadcast_to(True, part.values.shape) for part in parts]
    return Items(
        values,
        how([a if part.present is None else part.present for part, a in zip(parts, everything, strict=True)]),
    )


def as_table(columns: Sequence[Items], rows: int) -> Items:
    """A row for each of the columns' rows. Each column stays adjacent in memory."""
    if any(column.values.ndim != 1 for column in columns):
        raise TypeError("a column of the table is nested; pass the columns that hold numbers")
    return join(columns, lambda each: np.stack(each).T) if columns else Items(np.empty((rows, 0)))


def decode(codes: Items, dictionary: Items, is_ordered: bool) -> Items:
    """The values that the codes of a categorical or a dictionary array stand for."""
    if is_ordered and (dictionary.present_values()[1:] < dictionary.present_values()[:-1]).any():
        raise TypeError(
            "the categories have an order that is not that of their values; pass the values, or the codes"
        )
    places = codes.zero_filled()
    if len(dictionary.values) == 0:  # Then every code is missing.
        values = np.zeros(places.shape + dictionary.values.shape[1:], dictionary.values.dtype)
        return Items(values).keeping(np.zeros(values.shape, bool))
    decoded = Items(
        dictionary.values[places], None if dictionary.present is None else dictionary.present[places]
    )
    return keeping_rows(decoded, codes.present)


def keeping_rows(items: Items, kept: Any) -> Items:
    return items if kept is None else items.keeping(kept.reshape(-1, *[1] * (items.values.ndim - 1)))


def view_memory(address: int, shape: tuple[int, ...], strides: Any, dtype: Any, owner: object) -> Any:
    """A NumPy array of host memory that `owner` keeps alive."""
    if 0 in shape:
        return np.empty(shape, dtype)
    place = {"data": (address, False), "shape": shape, "strides": strides}
    interface = {"version": 3, "typestr": f"|V{np.dtype(dtype).itemsize}", **place}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype)
