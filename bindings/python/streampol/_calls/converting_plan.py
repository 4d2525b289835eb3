"""The plan of a call whose arguments need conversion."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.streams import StreamLike
from .._core.uncompiled import is_tensor, uncompiled
from .._inputs.sequences import has_arrays
from .conversion import Arguments, Conversion
from .plan import Plan

_VALUES = ("op", "axis", "num_items", "h_init", "fill", "q")


class ConvertingPlan(Plan):
    """It keeps the arguments as they were given, and converts them at each run. So it holds no stale copy."""

    __slots__ = ("_description", "_given")
    _description: str
    _given: dict[str, Any]

    @classmethod
    def of(cls, conversion: Conversion) -> Plan:
        source = conversion.source
        given = {
            name: source.settled[name] if isinstance(value, Iterator) else value
            for name, value in source.given.items()
        }
        plan = cls._blank()
        plan._description = f"after a conversion, {conversion.describe()}"
        plan._given = given | {name: _snapshot(given.get(name)) for name in _VALUES}
        if isinstance(given["x"], list) and has_arrays(given["x"]):
            plan._given["x"] = tuple(given["x"])
        return plan

    @uncompiled
    def __call__(self, stream: StreamLike | None = None) -> None:
        Conversion(Arguments(self._given if stream is None else {**self._given, "stream": stream})).run()

    def _describe(self) -> str:
        return self._description


def _snapshot(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(map(_snapshot, value))
    if is_tensor(value):
        return value.clone()
    return np.array(value) if hasattr(value, "shape") else value
