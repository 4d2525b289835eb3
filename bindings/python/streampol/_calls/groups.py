"""Keys that are sorted once, for any number of reductions."""

import functools
import math
from collections.abc import Callable
from typing import Any, SupportsIndex

from .._core import dtypes
from .._core.devices import HOST
from .._core.dtypes import DType
from .._core.errors import TracedError, check
from .._core.events import Event
from .._core.protocols import PER_THREAD
from .._core.streams import Stream, StreamLike
from .._core.uncompiled import is_compiling, is_tensor, uncompiled
from .._ffi import ffi, lib
from .._inputs import REFUSALS, may_convert
from .._libraries.by_type import adapters
from .._native import Call, Operand, read_count
from .._transforms import operations_of
from .._transforms.reduction import NEEDS_NUM_KEYS, TAKES_NO_STREAM

_INT64 = dtypes.from_name("int64")


def as_integers(keys: Any) -> Any:
    """For a tracer's keys, which may be bools."""
    return keys * 1 if str(keys.dtype).endswith("bool") else keys


class _Step:
    """One call of the library on an array, and on new ones of that array's library."""

    def __init__(self, array: object, stream: StreamLike | None) -> None:
        self.call = Call(arrays=[array], stream=stream)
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


def _number(ids: object, stream: StreamLike | None) -> tuple[Any, int]:
    """The rank of each id among the distinct ones, and their number."""
    step, count = _Step(ids, stream), ffi.new("int64_t *")
    step.allocate(step.rows, _INT64)
    (keys,) = step.run(lambda arrays, on: lib.streampol_number_ids(arrays, arrays + 1, count, on))
    return keys, count[0]


class Part:
    """An array of a `Groups`. Nobody else knows of it, so it orders each call after the sort by itself."""

    def __init__(
        self, array: Any, sort: Any, made: Operand, stream: Stream | None, sorted_by: Event | None
    ) -> None:
        self.array, self.sort = array, sort  # for a backward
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
        keys: A one-dimensional array of integers. Rows with a negative or missing key are left out.
        num_keys: The number of groups. By default it is the largest key plus one, and finding that waits.

    Attributes:
        keys: The group of each row.
        ids: What each group stands for, in rising order: for `from_ids` its id, and else its key.
        counts: The rows in each group.
    """

    keys: Any
    ids: Any
    counts: Any
    _is_from_ids = False

    def __init__(
        self, keys: object, num_keys: SupportsIndex | None = None, *, stream: StreamLike | None = None
    ) -> None:
        is_recorded = is_compiling() and num_keys is not None and stream is None and is_tensor(keys)
        library = "torch" if is_recorded else self._read_keys(keys, num_keys, stream)
        if library is not None:
            self.keys, self._sorted, self.counts, self.ids = operations_of(library).make_groups(
                as_integers(keys), num_keys
            )

    @uncompiled
    def _read_keys(
        self, keys: object, num_keys: SupportsIndex | None, stream: StreamLike | None
    ) -> str | None:
        """Gives the library that is tracing them, if one is, and then does nothing."""
        try:
            self._copy_and_sort(keys, num_keys, stream)
        except TracedError as error:
            if num_keys is None or stream is not None:
                raise ValueError(NEEDS_NUM_KEYS if stream is None else TAKES_NO_STREAM) from None
            return error.library
        except REFUSALS as refusal:
            if not may_convert(refusal):
                raise
            from .._inputs.converter import Converter

            converter = Converter(stream)
            plain = converter.as_keys(converter.unwrap_labels(keys))
            if plain is keys:
                raise
            self._copy_and_sort(plain, num_keys, stream)
        return None

    def _copy_and_sort(self, keys: object, num_keys: SupportsIndex | None, stream: StreamLike | None) -> None:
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
        """A group for each distinct integer, as `numpy.unique` finds them. It waits to count them.

        A row whose id is missing gets the key -1.
        """
        groups = cls.__new__(cls)
        groups._is_from_ids = True
        try:
            groups.keys, count = _number(ids, stream)
        except REFUSALS as refusal:
            if not (may_convert(refusal) and groups._from_converted_ids(ids, stream)):
                raise
        else:
            groups._sort(count, ids, stream)
        return groups

    def _from_converted_ids(self, ids: object, stream: StreamLike | None) -> bool:
        """False if no conversion changes them."""
        from .._inputs.converter import Converter

        items, time_type = Converter(stream).as_ids(ids)
        if items.values is ids:
            return False
        self.keys, count = _number(items.present_values(), stream)
        self.keys = items.spread(self.keys, -1)
        self._sort(count, items.values, stream)
        if time_type is not None:
            self.ids = self.ids.view(time_type)
        return True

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

        self.ids, self.counts, self._sorted = step.run(sort_keys)
        on = call.stream
        sorted_by = None if on is None or on._is_capturing() else on.record()
        self._parts = (
            Part(self.keys, self._sorted, step.source, on, sorted_by),
            Part(self._sorted, None, sort, on, None),
        )

    @functools.cached_property
    def _parts(self) -> tuple[Any, Any]:
        """Of one that a tracer has made, whose arrays are ordered as any others are."""
        return self.keys, self._sorted

    def _check_as_index(self) -> None:
        if self._is_from_ids:
            raise ValueError(
                "Groups.from_ids numbers the ids anew, so as an index it would name other rows than they do: "
                "pass Groups(ids, len(x)), or its `keys` if x has a row for each group"
            )

    @property
    def _index_parts(self) -> tuple[Any, Any]:
        self._check_as_index()
        return self._parts

    def __getstate__(self) -> dict[str, Any]:
        # The sort's layout is private to one version.
        return {"keys": self.keys, "ids": self.ids, "is_from_ids": self._is_from_ids}

    @uncompiled
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.keys = state["keys"]
        self._sort(state["ids"].shape[0], None, None)
        self.ids, self._is_from_ids = state["ids"], state["is_from_ids"]

    def __len__(self) -> int:
        return self.counts.shape[0]  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<streampol.Groups of {self.keys.shape[0]} rows in {len(self)} groups>"
