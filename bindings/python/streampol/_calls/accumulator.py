"""Exact running sums."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from .._core import dtypes
from .._core.devices import HOST, DeviceLike, device_name, parse_device, require_gpu
from .._core.errors import check, type_name
from .._core.handles import owning
from .._core.streams import Stream, StreamLike, as_stream
from .._core.uncompiled import uncompiled
from .._ffi import ffi, lib
from .._libraries.generic import allocate_in_any_library
from .._native import Call, read_count
from .ops import Op, op_code
from .reduce import Axes
from .retry import plain_or_converted

if TYPE_CHECKING:
    from .conversion import Conversion


class Accumulator:
    """An array of exact running sums. No order of additions and merges, and no device, changes a bit.

    Any thread may use it, with arrays of any device and on any stream. Each call comes after the earlier
    ones. A read waits only for additions on other devices than its own.

    Args:
        shape: That of the sums. The default is one sum.
        device: Where `result` and `state` allocate their arrays. None is the host.
    """

    __slots__ = ("__weakref__", "_device", "_native", "_shape")

    def __init__(
        self, shape: SupportsIndex | Sequence[SupportsIndex] = (), device: DeviceLike = None
    ) -> None:
        extents = _parse_shape(shape)
        self._open(device, lib.streampol_accumulator_create, extents, len(extents))

    @uncompiled
    def _open(self, device: DeviceLike, make: Callable[..., int], *arguments: object) -> None:
        self._device = HOST if device is None else parse_device(device)
        if self._device != HOST:
            require_gpu(self._device)
        made, shape, ndim = ffi.new("streampol_accumulator **"), ffi.new("int64_t **"), ffi.new("size_t *")
        check(make(*arguments, made))
        self._native = owning(made[0], lib.streampol_accumulator_destroy)
        check(lib.streampol_accumulator_get_shape(self._native, shape, ndim))
        self._shape: tuple[int, ...] = tuple(shape[0][axis] for axis in range(ndim[0]))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the sums."""
        return self._shape

    @property
    def device(self) -> str:
        """Where `result` and `state` allocate: "cpu" or "cuda:N"."""
        return device_name(self._device)

    @uncompiled
    def add(
        self,
        x: object,
        axis: Axes | None = None,
        keys: object = None,
        stream: StreamLike | None = None,
        *,
        offsets: object = None,
        index: object = None,
        where: object = None,
        skip_nan: bool = False,
    ) -> None:
        """Adds the real items of `x`, as `reduce_into` would sum them into an output of this shape."""
        groups = {"axis": axis, "keys": keys, "offsets": offsets, "index": index}
        arguments = {"x": x, "where": where, "skip_nan": skip_nan, "stream": stream, **groups}
        plain_or_converted(arguments, self._add, self._add_converted)

    def _add_converted(self, conversion: "Conversion") -> None:
        if conversion.times is not None:
            raise TypeError("an Accumulator keeps no unit of time; divide the durations by one")
        self._add(Call(**conversion.arguments))

    def _add(self, call: Call) -> None:
        if not call.options.flags & lib.STREAMPOL_REDUCE_LIST:
            self._run(call, lib.streampol_accumulator_add, has_options=True)
            return
        call.describe_outputs()  # It refuses the options that a list does not take.
        skip_nan = bool(call.options.flags & lib.STREAMPOL_REDUCE_SKIP_NAN)
        # The order changes no bit, so an array that may be refused goes first, while nothing has been added.
        members = zip(call.inputs, call.given_inputs, strict=True)
        for _, array in sorted(
            members, key=lambda each: (each[0].dtype.kind != "c", not each[0].requires_grad)
        ):
            self._add(Call(x=array, skip_nan=skip_nan, stream=call.request))

    @uncompiled
    def merge(self, other: "Accumulator", *, stream: StreamLike | None = None) -> None:
        """Adds what `other`, of the same shape, holds."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"merge takes an Accumulator, not {type_name(other)}")
        chosen = stream if stream is None or isinstance(stream, Stream) else as_stream(stream)
        native_stream = ffi.NULL if chosen is None else chosen._native
        check(lib.streampol_accumulator_merge(self._native, other._native, native_stream))

    @uncompiled
    def result(
        self,
        dtype: object = None,
        *,
        op: Op | str = "sum",
        out: object = None,
        stream: StreamLike | None = None,
    ) -> Any:
        """Each `sum` or `mean` so far, rounded once to `dtype` (float64), or into `out`, of any device."""
        code = op_code(op)
        if out is None:
            out = self._allocate(self._shape, "float64" if dtype is None else dtype, stream)
        call = Call(d_out=out, stream=stream)
        if dtype is not None and dtypes.parse_dtype(dtype) != call.outputs[0].dtype:
            raise TypeError(f"dtype is {dtype}, but `out` has another type")
        self._run(call, lib.streampol_accumulator_result, code)
        return out

    @uncompiled
    def state(self, *, out: object = None, stream: StreamLike | None = None) -> Any:
        """An int64 array with one more axis. Up to 2^31 of them add up, as integers, to the state of all."""
        if out is None:
            out = self._allocate((*self._shape, lib.STREAMPOL_STATE_WORDS), "int64", stream)
        call = Call(d_out=out, stream=stream)
        self._run(call, lib.streampol_accumulator_get_state)
        return out

    @classmethod
    @uncompiled
    def from_state(cls, state: object, *, stream: StreamLike | None = None) -> "Accumulator":
        """The accumulator that has `state`, or a sum of states, on that array's device."""
        call = Call(arrays=[state], stream=stream)
        made = cls(call.inputs[0].shape[:-1], device_name(call.device))
        made._run(call, lib.streampol_accumulator_add_state)
        return made

    @uncompiled
    def to_bytes(self) -> bytes:
        """A versioned, checksummed form that every later release reads, on any machine."""
        size = ffi.new("size_t *")
        check(lib.streampol_accumulator_to_bytes(self._native, ffi.NULL, 0, size))
        saved = bytearray(size[0])
        check(lib.streampol_accumulator_to_bytes(self._native, ffi.from_buffer(saved), len(saved), size))
        return bytes(saved)

    @classmethod
    @uncompiled
    def from_bytes(cls, data: bytes | bytearray | memoryview, *, device: DeviceLike = None) -> "Accumulator":
        """Reads what `to_bytes` gave. `ValueError` says whether it is cut short, damaged or too new."""
        try:
            saved = memoryview(data).tobytes()
        except TypeError:
            raise TypeError(f"from_bytes takes bytes, not {type_name(data)}") from None
        made = cls.__new__(cls)
        made._open(device, lib.streampol_accumulator_from_bytes, saved, len(saved))
        return made

    def __reduce__(self) -> tuple[object, ...]:
        # With no device: the machine that loads it may have none.
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<streampol.Accumulator of shape {self._shape} on {self.device}>"

    def _allocate(self, shape: tuple[int, ...], dtype: object, stream: StreamLike | None) -> Any:
        call = Call(stream=stream)
        if stream is not None:
            call.stream_on(self._device)
        layout = shape, dtypes.parse_dtype(dtype), self._device
        return allocate_in_any_library(layout, call.lasting_stream(), stream is not None)

    def _run(
        self, call: Call, function: Callable[..., int], *more: object, has_options: bool = False
    ) -> None:
        """`function` takes the accumulator, the call's first array, its options or `more`, and the stream."""

        def work(arrays: int, options: int, stream: int) -> None:
            rest = (ffi.cast("streampol_reduce_options *", options),) if has_options else more
            array = ffi.cast("streampol_array *", arrays)
            check(function(self._native, array, *rest, ffi.cast("streampol_stream *", stream)))

        call.run(work)


@uncompiled
def _parse_shape(shape: SupportsIndex | Sequence[SupportsIndex]) -> list[int]:
    given = shape if isinstance(shape, Sequence) else (shape,)
    return [read_count(extent, "an extent of the shape") for extent in given]
