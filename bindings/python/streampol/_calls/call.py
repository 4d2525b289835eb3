"""The arrays of one call into the library, and the stream that it runs on."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from .._core import devices
from .._core.devices import HOST
from .._core.errors import check, type_name
from .._core.operands import Operand, layouts
from .._core.streams import Stream, StreamLike
from .._ffi import ffi, lib
from .._libraries.by_type import adapters
from .choice import choose, parse_request, stream_on
from .options import Recipe, is_list
from .ordering import enqueue

_ARRAYS = ffi.typeof("streampol_array[]")
_native_of, _address_of = attrgetter("layout.native"), attrgetter("address")


class Call:
    """Starts from the array that decides the stream. `add` the other arrays, then `launch`.

    `stream` is None for a host call that finishes before it returns.
    """

    __slots__ = ("_has_grad", "_named", "_recipe", "_written", "device", "operands", "requested", "stream")

    def __init__(
        self, first: object, stream: StreamLike | None, neighbour: object = None, writes_first: bool = False
    ) -> None:
        """`stream` is the user's argument. If `first` has no memory, it is on the GPU of `neighbour`."""
        request = None if stream is None else parse_request(stream)
        find_stream = partial(stream_on, request=request)
        adapter = adapters[type(first)]
        operand = adapter.read(first, find_stream, writes_first)
        if not operand.address and neighbour is not None and _is_adrift(operand):
            operand = _moved(
                operand, adapters[type(neighbour)].read(neighbour, find_stream, False).layout.device
            )
        self.operands = [operand]
        self.device = operand.layout.device
        self.requested = request is not None
        self.stream = choose(request, operand)
        self._named = stream
        self._written = {0: adapter} if writes_first else {}  # by the place in `operands`
        self._has_grad: bool = adapter.has_autograd and operand.owner.requires_grad
        self._recipe: Recipe | None = None

    def add(self, array: object, writable: bool = False) -> Operand:
        """Reads one more array, which is ordered and kept alive like the first."""
        adapter = adapters[type(array)]
        operand = adapter.read(array, self._stream_on, writable)
        if not operand.address and _is_adrift(operand):
            operand = _moved(operand, self.device)
        if writable:
            self._written[len(self.operands)] = adapter
        if adapter.has_autograd and operand.owner.requires_grad:
            self._has_grad = True
        self.operands.append(operand)
        return operand

    def arrays(self) -> Any:
        """A `streampol_array` for each operand, in their order. It is valid while this object lives."""
        return native_arrays(self.operands)

    def keep(self, recipe: Recipe) -> None:
        """Says that the call runs `recipe`, with its arrays in the order of `sp_recipe_run`."""
        self._recipe = recipe
        if recipe.h_init_with_grad is not None:
            self._has_grad = True

    def stream_with_owner(self) -> Stream | None:
        """`stream`, for whatever outlives the call. It keeps the user's stream object alive."""
        if self.stream is None or self._named is None or isinstance(self._named, Stream):
            return self.stream
        return self.stream._with_owner(self._named)

    def launch(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls `function(*arguments, stream)`, a C function that works on the operands."""
        if self._has_grad:
            self.perform(lambda: self._launch(self.operands, function, arguments))
        else:
            self._launch(self.operands, function, arguments)
            self._count_writes()

    def perform(self, work: Callable[[], None]) -> None:
        """Calls `work`, which reads and writes the operands, so that autograd knows of it."""

        def write() -> None:
            work()
            self._count_writes()

        if not self._has_grad:
            write()
            return
        from . import autograd  # It imports PyTorch.

        named = self.stream_with_owner() if self.requested else None
        autograd.perform(
            write, autograd.Use(self._recipe, self.operands, list(self._written), named, self._copy)
        )

    def _stream_on(self, device: int) -> Stream:
        return stream_on(device, self.stream)

    def _count_writes(self) -> None:
        for place, adapter in self._written.items():
            if adapter.has_autograd:
                adapter.count_write(self.operands[place].owner)

    def _launch(
        self, operands: Sequence[Operand], function: Callable[..., int], arguments: tuple[object, ...]
    ) -> None:
        if self.stream is None:
            check(function(*arguments, ffi.NULL))
            return
        if self.device == HOST and self._recipe and self._recipe.custom:
            # A custom op's host functions must live as long as the arrays.
            operands = (*operands, Operand(0, operands[0].layout, self._recipe.custom))
        enqueue(self.stream, self.requested, tuple(operands), function, *arguments)

    def _copy(self, place: int, target: object) -> None:
        """A sum over no axes copies an array of any library, with any strides."""
        recipe = Recipe("sum", axis=())
        pair = (self.operands[place], adapters[type(target)].read(target, self._stream_on, True))
        self._launch(pair, lib.sp_recipe_run, (recipe.native, native_arrays(pair), len(pair)))


def native_arrays(operands: Sequence[Operand], spare: int = 0) -> Any:
    """A `streampol_array` for each of `operands`, and `spare` blank ones. It is valid while they live."""
    arrays = ffi.new(_ARRAYS, len(operands) + spare)
    lib.sp_place_arrays(
        arrays, list(map(_native_of, operands)), list(map(_address_of, operands)), len(operands)
    )
    return arrays


def inputs_of(d_in: object) -> Sequence[object]:
    """The arrays of `d_in`. There is always a first, which decides the stream."""
    if not is_list(d_in):
        return (d_in,)
    if not d_in:
        raise ValueError("the list of input arrays is empty")
    return tuple(d_in)


def labels_of(offsets: object, keys: object) -> list[object]:
    """Those of the two that were given."""
    if offsets is None and keys is None:
        return []
    for name, labels in (("offsets", offsets), ("keys", keys)):
        if isinstance(labels, (list, tuple, range)):
            raise TypeError(f"{name} must be an array on the input's device, not {type_name(labels)}")
    return [labels for labels in (offsets, keys) if labels is not None]


def arrays_of(
    recipe: Recipe, d_in: object, offsets: object, keys: object, d_out: object
) -> tuple[object, ...]:
    """A call's arrays, in the order of `sp_recipe_run`."""
    return (*inputs_of(d_in), *labels_of(offsets, keys), *_outputs_of(recipe, d_out))


def read_call(recipe: Recipe, arrays: tuple[object, ...], stream: StreamLike | None) -> Call:
    """Reads what `arrays_of` gave."""
    call = Call(arrays[0], stream, arrays[-1])
    call.keep(recipe)
    first_output = len(arrays) - len(recipe.codes)
    for array in arrays[1:first_output]:
        call.add(array)
    for array in arrays[first_output:]:
        recipe.check_result(call.add(array, True).layout.dtype)
    return call


def _outputs_of(recipe: Recipe, d_out: object) -> Sequence[object]:
    if not recipe.several:
        return (d_out,)
    if not isinstance(d_out, (tuple, list)):
        raise TypeError(f"a tuple of ops needs a tuple of outputs, not {type_name(d_out)}")
    if len(d_out) != len(recipe.codes):
        raise ValueError(f"there are {len(recipe.codes)} ops, but {len(d_out)} outputs")
    return d_out


def _is_adrift(operand: Operand) -> bool:
    """Whether this array, which has no memory, may be wrong about its GPU."""
    return operand.layout.device != HOST and devices.gpu_count() > 1


def _moved(operand: Operand, device: int) -> Operand:
    layout = operand.layout
    if device in (HOST, layout.device):
        return operand
    return Operand(0, layouts[layout.shape, None, layout.dtype, device], operand.owner)
