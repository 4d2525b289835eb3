"""A bounded table of values that are made on first use."""

from collections.abc import Callable, Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Cache(dict[Key, Value]):
    """Makes each value on first use. A hit costs one dict look-up, and a full cache starts afresh."""

    def __init__(self, make: Callable[[Key], Value], capacity: int = 1024) -> None:
        super().__init__()
        self._make = make
        self._capacity = capacity

    def __missing__(self, key: Key) -> Value:
        value = self._make(key)
        if len(self) >= self._capacity:
            self.clear()
        self[key] = value
        return value
