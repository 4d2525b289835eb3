"""Finds the array inside one argument, and copies it only where its memory is not its values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.devices import HOST, device_name
from .._core.errors import type_name
from .._core.streams import Stream, StreamLike
from .._core.uncompiled import is_tensor
from .._libraries.numpy import is_masked, to_numpy_dtype
from .._native import Call
from .arrow import from_arrow, is_arrow
from .items import Items, are_times, as_ticks, view_memory
from .iterables import settle
from .pandas import from_column, from_frame
from .sequences import SEQUENCES, from_objects, from_sequence

# These two are by (top-level package, name of a class or of a base class).
_WRAPPERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("pint", "PlainQuantity"): lambda x: (
        x.magnitude if hasattr(x.magnitude, "shape") else np.array(x.magnitude)
    ),
    ("torch_geometric", "EdgeIndex"): lambda x: x.as_tensor(),
    ("torch_geometric", "Index"): lambda x: x.as_tensor(),
    ("xarray", "DataArray"): lambda x: x.data,
    ("xarray", "Variable"): lambda x: x.data,
}
_PANDAS: dict[tuple[str, str], Callable[[Any], Items]] = {
    ("pandas", "DataFrame"): from_frame,
    ("pandas", "ExtensionArray"): from_column,
    ("pandas", "Index"): from_column,
    ("pandas", "Series"): from_column,
}


def _look_up(table: dict[tuple[str, str], Any], value: object) -> Any:
    names = ((str(base.__module__).partition(".")[0], base.__name__) for base in type(value).__mro__)
    return next((table[name] for name in names if name in table), None)


def layers_of(value: Any) -> list[Any]:
    """`value`, and what each wrapper holds. The last is the array, on whichever device."""
    inside = _look_up(_WRAPPERS, value)
    return [value, *layers_of(inside(value))] if inside else [value]


def _is_in_place(array: Any) -> bool:
    """Whether a call can read the NumPy array's memory. A struct is as aligned as its fields."""
    if array.dtype.kind in "SUV" and array.dtype.isbuiltin != 2:
        return bool(array.dtype.isnative and array.flags.aligned)
    places = (array.ctypes.data, *array.strides)
    return array.dtype.isnative and not any(each % array.itemsize for each in places)


def _buffer_of(value: Any) -> Any:
    try:
        return np.asarray(memoryview(value))
    except (TypeError, ValueError, NotImplementedError):
        return None


class Converter:
    """For the arguments of one call, whose `stream=` is `request`."""

    def __init__(self, request: StreamLike | None) -> None:
        self.request = request
        self._has_waited = False

    def wait(self) -> None:
        """Host memory is about to be read, so the host's work that the call would follow ends first."""
        if not self._has_waited:
            queue = (
                self.request if isinstance(self.request, Stream) and self.request._device == HOST else None
            )
            Call(x=np.zeros(1), stream=queue).run_into_new()
            if queue is not None:
                queue.synchronize()
            self._has_waited = True

    def stream_on(self, device: int) -> Stream | None:
        """The one that was named. With none, a library's current stream is right for its copies."""
        if self.request is None:
            return None
        call = Call(stream=self.request)
        call.stream_on(device)
        return call.lasting_stream()

    def unwrap(self, value: Any) -> Items:
        """What needs no conversion, or has none, comes back as it is, for the call to read or to refuse."""
        value = layers_of(value)[-1]
        if isinstance(value, Items):
            return value
        if isinstance(value, SEQUENCES):
            return from_sequence(value)
        if isinstance(value, (np.ndarray, np.generic)):
            return self._from_numpy(value)
        if is_tensor(value):
            return Items(self._from_tensor(value))
        if read := _look_up(_PANDAS, value) or (from_arrow if is_arrow(value) else None):
            self.wait()
            items = read(value)
            return Items(self._from_numpy(items.values).values, items.present)
        return self._from_protocols(value)

    def unwrap_labels(self, value: Any, dtype: Any = np.int64) -> Items:
        """For integers or bools. Where no item tells the type, as in an empty list, it is `dtype`."""
        value = np.array(value) if isinstance(value, bool) and dtype is bool else settle(value)
        items = self.unwrap(value)
        if (isinstance(value, SEQUENCES) and not value) or (
            items.present is not None and not items.present.any()
        ):
            return Items(np.zeros(items.values.shape, dtype), items.present)
        return items

    def _from_protocols(self, value: Any) -> Items:
        if hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
            return Items(value)
        if hasattr(value, "nnz"):
            raise TypeError(
                f"{type_name(value)} is sparse; make it dense, or pass its data with offsets or keys"
            )
        # The `__array__` of Dask would drop a mask, and fail on a GPU.
        if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
            self.wait()
            return self.unwrap(value.compute())
        if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
            self.wait()
            return self._from_numpy(np.asanyarray(value))
        buffer = _buffer_of(value)
        return Items(value) if buffer is None or _is_in_place(buffer) else self._from_numpy(buffer)

    def _from_numpy(self, array: Any) -> Items:
        if isinstance(array, np.generic):
            return Items(np.asarray(array) if array.dtype.kind in "mM" else array)
        if not is_masked(type(array)) and array.dtype.kind != "O" and _is_in_place(array):
            return Items(array)
        self.wait()
        values, mask = np.asarray(array), np.asarray(array.mask if is_masked(type(array)) else False)
        if mask.dtype.names:
            raise TypeError("the masked array has fields; pass one of them, or call filled()")
        if values.dtype.kind == "O":
            items = from_objects(np.where(mask, np.fromiter([np.ma.masked], object).reshape(()), values))
        else:
            items = Items(values if _is_in_place(values) else values.astype(values.dtype.newbyteorder("=")))
        return items.keeping(~mask)

    def _from_tensor(self, tensor: Any) -> Any:
        from .._libraries.torch import holds_its_values, with_its_values  # It imports PyTorch.

        if holds_its_values(tensor):
            return tensor
        if not tensor.is_cuda:
            self.wait()
        return with_its_values(tensor, self.stream_on(tensor.device.index) if tensor.is_cuda else None)

    def view(self, array: Any, name: str) -> Any:
        """Any library's host array as NumPy's, to compute with now."""
        self.wait()
        if isinstance(array, np.ndarray):
            return np.asarray(array)
        found = Call(arrays=[array]).inputs[0]
        if found.device != HOST or found.requires_grad:
            cause = "requires grad" if found.requires_grad else f"is on {device_name(found.device)}"
            raise ValueError(f"{name} {cause}, so it cannot join missing items; fill them, and pass where=")
        return view_memory(found.address, found.shape, found.strides, to_numpy_dtype(found.dtype), found)

    def as_ids(self, value: Any) -> tuple[Items, Any]:
        """Integers, and the type of the dates or durations that they stand for, if they do."""
        ids = self.unwrap_labels(value)
        if are_times(ids.values):
            self.wait()
            return as_ticks(ids, nat_is_missing=True), ids.values.dtype
        return Items(self.as_keys(Items(ids.values)), ids.present), None

    def as_keys(self, keys: Items) -> Any:
        """Bools become 0 and 1, and a missing key -1."""
        values = keys.values
        if keys.present is None:
            found = Call(arrays=[values]).inputs[0]
            if found.dtype.kind == "f":
                raise TypeError(
                    f"the keys must be integers, not {found.dtype.name}; "
                    'if pandas made them floats to mark gaps, call astype("Int64")'
                )
            if found.dtype.name != "bool":
                return values
            if found.device == HOST:
                self.wait()
            # A sum over no axes converts an array of any library.
            stream = None if found.device == HOST else self.request
            return Call(x=values, axis=(), dtype="uint8", stream=stream).run_into_new()
        if values.dtype.kind not in "biu":
            return values  # The call refuses them.
        if values.dtype == np.uint64:  # A key that is too large must not turn negative.
            values = np.minimum(values, np.uint64(2**63 - 1))
        signed = values if values.dtype.kind == "i" else values.astype(np.int64)
        return np.where(keys.present, signed, signed.dtype.type(-1))
