"""Keys that are sorted once, for any number of reductions."""

import math
from collections.abc import Callable
from typing import Any, SupportsIndex

from .._core import dtypes
from .._core.devices import HOST, device_name
from .._core.dtypes import DType
from .._core.errors import check, type_name
from .._core.events import Event
from .._core.protocols import PER_THREAD
from .._core.streams import Stream, StreamLike
from .._core.uncompiled import uncompiled
from .._ffi import ffi, lib
from .._libraries.by_type import adapters
from .._native import Call, Operand, read_count

_INT64 = dtypes.from_name("int64")


class _Step:
    """One call of the library on an array, and on new ones of that array's library."""

    def __init__(self, array: object, stream: StreamLike | None) -> None:
        if isinstance(array, (list, tuple, range)):
            raise TypeError(f"Groups takes an array of integers, not {type_name(array)}")
        self.call = Call(x=array, stream=stream)
        self.source = self.call.inputs[0]
        self.rows = math.prod(self.source.shape)
        self._like = array
        self._adapter = adapters[type(array)]
        self._new: list[Any] = []

    def allocate(self, length: int, dtype: DType) -> Operand:
        call, adapter = self.call, self._adapter
        layout = (length,), dtype, call.device
        array = adapter.allocate(self._like, layout, call.lasting_stream(), call.request is not None)
        self._new.append(array)
        return call.add_output(array if adapter.publish is None else adapter.read(array, call, False))

    def run(self, function: Callable[[Any, Any], int]) -> list[Any]:
        """`function` takes the call's arrays and its stream, and gives a status. Returns the new arrays."""
        self.call.launch(
            lambda arrays, _, stream: check(
                function(ffi.cast("streampol_array *", arrays), ffi.cast("streampol_stream *", stream))
            )
        )
        publish = self._adapter.publish
        return [each if publish is None else publish(each, self.call.lasting_stream()) for each in self._new]


class Part:
    """An array of a `Groups`. Nobody else knows of it, so it orders each call after the sort by itself."""

    def __init__(self, made: Operand, stream: Stream | None, sorted_by: Event | None) -> None:
        place = made.address, made.shape, None, made.dtype, made.device
        self._held = Operand(*place, made.owner if made.is_current else made)
        # On the stream that made it, its library's allocator keeps it for as long as queued work needs it.
        self._unheld = Operand(*place)
        self._own_handle = stream._handle if stream and made.is_current else PER_THREAD
        self._sorted_by = sorted_by

    def read(self, call: Call, writable: bool, /) -> Operand:
        stream = call.stream_on(self._held.device)
        if stream is not None and stream._handle == self._own_handle != PER_THREAD:
            return self._unheld
        event = self._sorted_by
        if event is None or event.query():
            self._sorted_by = None
        elif stream is None or stream._is_capturing():
            event.synchronize()
        else:
            stream.wait(event)
        return self._held


class Groups:
    """Keys that are sorted once. `keys=` takes it in their place, on any stream, and gives the same bits.

    It has a copy of the keys. `len()` is the number of groups. Its arrays must not be changed.

    Args:
        keys: A one-dimensional array of integers. Rows with a negative key are left out.
        num_keys: The number of groups. By default it is the largest key plus one, and finding that waits.

    Attributes:
        keys: The group of each row.
        ids: What each group stands for, in rising order: for `from_ids` its id, and else its key.
        counts: The rows in each group.
    """

    keys: Any
    ids: Any
    counts: Any

    @uncompiled
    def __init__(
        self, keys: object, num_keys: SupportsIndex | None = None, *, stream: StreamLike | None = None
    ) -> None:
        step = _Step(keys, stream)
        count = ffi.new("int64_t *", 0 if num_keys is None else read_count(num_keys, "num_keys"))
        if count[0] < 0:
            raise ValueError(f"num_keys must not be negative, and is {count[0]}")
        if num_keys is None:
            step.run(lambda arrays, on: lib.streampol_count_keys(arrays, count, on))
        # A sum over no axes copies an array of any library.
        self.keys = Call(x=keys, axis=(), dtype=step.source.dtype.name, stream=stream).run_into_new()
        self._sort(count[0], None, stream)

    @classmethod
    @uncompiled
    def from_ids(cls, ids: object, *, stream: StreamLike | None = None) -> "Groups":
        """A group for each distinct integer, as `numpy.unique` finds them. It waits to count them."""
        step, count = _Step(ids, stream), ffi.new("int64_t *")
        step.allocate(step.rows, _INT64)
        groups = cls.__new__(cls)
        (groups.keys,) = step.run(lambda arrays, on: lib.streampol_number_ids(arrays, arrays + 1, count, on))
        groups._sort(count[0], ids, stream)
        return groups

    def _sort(self, count: int, row_ids: object, stream: StreamLike | None) -> None:
        step = _Step(self.keys, stream)
        call = step.call
        id_type = _INT64 if row_ids is None else call.add_input(row_ids).dtype
        step.allocate(count, id_type)
        step.allocate(count, _INT64)
        sort = step.allocate(
            step.rows + count + 2, _INT64 if call.device == HOST else dtypes.from_name("int32")
        )

        def sort_keys(arrays: Any, on: Any) -> int:
            new = arrays + len(call.inputs)
            groups = ffi.new("streampol_groups *", {"size": ffi.sizeof("streampol_groups")})
            groups.ids, groups.counts, groups.sorted_keys = new, new + 1, new + 2
            groups.row_ids = ffi.NULL if row_ids is None else arrays + 1
            return int(lib.streampol_sort_keys(arrays, groups, on))

        self.ids, self.counts, _ = step.run(sort_keys)
        on = call.stream
        sorted_by = None if on is None or on._is_capturing() else on.record()
        self._parts = Part(step.source, on, sorted_by), Part(sort, on, None)
        self._description = f"{step.rows} rows in {count} groups on {device_name(call.device)}"
        self._count = count

    def __getstate__(self) -> dict[str, Any]:
        return {"keys": self.keys, "ids": self.ids}  # The sort's layout is private to one version.

    @uncompiled
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.keys = state["keys"]
        self._sort(state["ids"].shape[0], None, None)
        self.ids = state["ids"]

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<streampol.Groups of {self._description}>"
