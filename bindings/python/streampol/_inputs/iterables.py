"""Generators and other collections, some of which can be read only once."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .arrow import from_arrow, is_arrow
from .sequences import SEQUENCES

_MARKS_OF_ARRAYS = ("__array__", "__dlpack__", "__cuda_array_interface__", "shape")


def settle(value: Any) -> Any:
    """What `value` yields, in a form that can be read again. An array comes back as it is."""
    if is_arrow(value):
        return from_arrow(value) if isinstance(value, Iterator) else value
    # A set has no order, and a mapping yields its keys.
    if not isinstance(value, Iterable) or isinstance(value, (*SEQUENCES, str, Mapping, set, frozenset)):
        return value
    if any(hasattr(value, mark) for mark in _MARKS_OF_ARRAYS):
        return value
    try:
        memoryview(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return list(value)
    return value
