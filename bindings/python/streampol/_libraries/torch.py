"""PyTorch's tensors, on the CPU and on CUDA, and its current stream.

A tracer would miss a call, so under one a tensor is refused.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from .. import _direct
from .._core import dtypes
from .._core.cache import Cache
from .._core.devices import HOST, device_name
from .._core.operands import LEGACY, PER_THREAD, Layout, Operand
from .._core.streams import Stream
from .._core.uncompiled import uncompiled
from .._ffi import lib
from .adapter import Adapter, StreamOn
from .framework import Framework


def _public_current_handle(gpu: int) -> int:
    return int(torch.cuda.current_stream(gpu).cuda_stream)


_COMPLEX = lib.STREAMPOL_DTYPE_COMPLEX
# No offset into a storage comes near this, and most addresses are above it.
_BELOW_MAPPINGS = 2**44

# The private call is some fifty times faster.
_current_handle: Any = getattr(torch._C, "_cuda_getCurrentRawStream", _public_current_handle)

# By (handle, GPU): PyTorch's object, and the stream's owner if that is another library. PyTorch uses a handle
# for as long as it has memory there, so the owner must live that long. Our own handles are never destroyed.
_seen_streams: dict[tuple[int, int], tuple[Any, object]] = {}
_FEWEST_STREAMS_TO_PRUNE = 32
_streams_after_pruning = 0


def _prune_streams() -> None:
    """Lets go of the streams that nobody else has, and that PyTorch has no memory on."""
    global _streams_after_pruning
    if torch.cuda.get_allocator_backend() == "native":  # No other says where its memory is.
        # The count is the entry's reference and the argument's.
        unused = {key for key, entry in list(_seen_streams.items()) if sys.getrefcount(entry[1]) == 2}
        for key in unused - {(each["stream"], each["device"]) for each in torch.cuda.memory_snapshot()}:
            _seen_streams.pop(key, None)
    _streams_after_pruning = len(_seen_streams)


def to_torch_stream(stream: Stream) -> Any:
    """PyTorch's object for `stream`.

    The per-thread stream gives the legacy one, with which CUDA keeps it ordered: the allocator would take
    every thread's handle 2 for one stream, and hand out memory that is still in use.
    """
    if stream._handle in (LEGACY, PER_THREAD):
        return torch.cuda.default_stream(stream._device)
    if isinstance(stream._owner, torch.cuda.Stream):
        return stream._owner
    key = (stream._handle, stream._device)
    if key not in _seen_streams:
        if (
            stream._owner is not None
            and len(_seen_streams) >= 2 * _streams_after_pruning + _FEWEST_STREAMS_TO_PRUNE
        ):
            _prune_streams()
        _seen_streams[key] = (torch.cuda.ExternalStream(*key), stream._owner)
    return _seen_streams[key][0]


def _from_torch_dtype(dtype: Any) -> dtypes.DType:
    return dtypes.from_name(str(dtype).removeprefix("torch."))


def _make_layout(key: Any) -> Layout:
    shape, strides, dtype, device = key
    if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
        raise ValueError(f"a tensor on the device '{device}' has no memory on the host or a CUDA GPU")
    return Layout(shape, strides, _from_torch_dtype(dtype), HOST if device.type == "cpu" else device.index)


_layouts = Cache(_make_layout)


_packed_dtypes: Cache[Any, int] = Cache(lambda dtype: _from_torch_dtype(dtype).packed)

# The modules whose dispatch modes only count, log or cache ops, and so make no program that lacks a call.
_OBSERVERS = (
    "torch.distributed._tools.",
    "torch.distributed.tensor.debug.",
    "torch.testing._internal.logging_tensor",
    "torch.utils.checkpoint",
    "torch.utils.flop_counter",
)
_count_modes = torch._C._len_torch_dispatch_stack
_forward_ad = torch.autograd.forward_ad
# Each tracer turns one of these dispatch keys on, for its thread.
_TRACING_KEYS = _JIT, _EXPORT, _MODE = tuple(
    map(torch._C._dispatch_key_parse, ("Tracer", "PreDispatch", "Python"))
)


@uncompiled
def _name_tracer() -> str | None:
    """What may be recording this thread's ops."""
    for key, name in ((_JIT, "torch.jit.trace"), (_EXPORT, "torch.export or make_fx")):
        if torch._C._dispatch_tls_is_dispatch_key_included(key):
            return name
    for place in range(_count_modes()):
        kind = type(torch._C._get_dispatch_stack_at(place))
        if not kind.__module__.startswith(_OBSERVERS):
            return f"the dispatch mode {kind.__name__}"
    return None


def _address_of_key_test() -> int:
    """The function behind `_dispatch_tls_is_dispatch_key_included`, whose wrapper costs as much as a call."""
    try:
        function = ctypes.CDLL(torch._C.__file__)[
            "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE"
        ]
    except (AttributeError, OSError):
        return 0
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _untraceable(tracer: str) -> RuntimeError:
    return RuntimeError(
        f"{tracer} cannot record a streampol call, so a traced graph would lack it; "
        "make the call outside, or use torch.compile without fullgraph"
    )


def records_gradients() -> bool:
    """Whether an op on a tensor that requires grad would now get a grad_fn."""
    return bool(torch.is_grad_enabled()) and not torch.is_inference_mode_enabled()


def _increment_each(tensors: tuple[Any]) -> None:
    """Autograd never saves an inference tensor, which therefore has no version."""
    for tensor in tensors:
        if not tensor.is_inference():
            torch._C._increment_version(tensor)


# From PyTorch 2.5 on, the private call does just that.
_increment_versions: Any = torch._C._increment_version if torch.__version__ >= "2.5" else _increment_each

_direct.connect_autograd(
    _address_of_key_test(),
    tuple(map(int, _TRACING_KEYS)),
    _name_tracer,
    vars(_forward_ad),
    torch.is_grad_enabled,
    _increment_versions,
)
for _kind in (torch.Tensor, torch.nn.Parameter):
    _direct.add_reader("torch", _kind, _packed_dtypes, _current_handle)


def _without_memory(tensor: Any, detail: str) -> TypeError:
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return TypeError("a tensor that a torch.func transform traces has no memory; make the call outside")
    return TypeError(f"only dense tensors with storage are supported, {detail}")


class TorchAdapter(Adapter):
    allocates_plainly = True
    has_autograd = True

    def read(self, array: Any, stream_on: StreamOn, writable: bool) -> Operand:
        tracer = _direct.find_tracer()
        if tracer:
            raise _untraceable(tracer)
        try:
            address = array.data_ptr()
            layout = _layouts[array.shape, array.stride(), array.dtype, array.device]
        except RuntimeError as error:
            raise _without_memory(array, f"not sparse or nested: {error}") from None
        if array.is_neg() or (layout.dtype.code == _COMPLEX and array.is_conj()):
            raise ValueError(
                "the tensor is lazily negated or conjugated, so its memory does not hold its values; "
                "call resolve_neg() and resolve_conj() first"
            )
        # Once a storage is freed, as FSDP does by resizing it to 0, a view's address is its offset alone.
        if (
            address < _BELOW_MAPPINGS
            and layout.size
            and address in (0, array.storage_offset() * layout.dtype.itemsize)
        ):
            raise _without_memory(array, "and this one has none of its own")
        if _forward_ad._current_level >= 0 and _forward_ad.unpack_dual(array).tangent is not None:
            raise NotImplementedError(
                "streampol has no forward-mode derivatives, and the tensor has a tangent"
            )
        gpu = layout.device
        if gpu == HOST:
            return Operand(address, layout, array)
        return Operand(address, layout, array, _current_handle(gpu) or LEGACY, True)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        gpu = layout.device
        if (
            stream is None
            or not requested
            or gpu == HOST
            or stream._handle == (_current_handle(gpu) or LEGACY)
        ):
            return _empty(layout)
        with torch.cuda.stream(to_torch_stream(stream)):
            return _empty(layout)

    def count_write(self, array: Any) -> None:
        _increment_versions((array,))

    def copy_with_grad(self, array: Any) -> Any:
        return array.clone() if array.requires_grad and records_gradients() else None


def _bind_empty(layout: Layout) -> Callable[[], Any]:
    dtype = getattr(torch, layout.dtype.name, None)
    if dtype is None:
        raise TypeError(f"this version of PyTorch has no {layout.dtype.name}; give dtype=")
    return partial(
        torch.empty, size=layout.shape, dtype=dtype, device=torch.device(device_name(layout.device))
    )


_allocators = Cache(_bind_empty)


def _empty(layout: Layout) -> Any:
    if not _count_modes():
        return _allocators[layout]()
    # Selective checkpointing may cache the result of any op that it sees, and forbids writing to it.
    with torch._C._DisableTorchDispatch():
        return _allocators[layout]()


ADAPTER = TorchAdapter()


def adapter_for(kind: Any) -> Adapter:
    if not issubclass(kind, torch.Tensor):
        raise TypeError(
            "a value that torch.fx traces has no memory; make the call outside, or torch.fx.wrap it"
        )
    if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        tracer = _direct.find_tracer()
        if tracer:
            raise _untraceable(tracer)
        raise TypeError(f"{kind.__name__} defines its own values, so its storage cannot be read directly")
    return ADAPTER


class TorchFramework(Framework):
    """Through the public calls."""

    def get_stream(self, gpu: int) -> Any:
        return torch.cuda.current_stream(gpu)

    def set_stream(self, gpu: int, stream: Any) -> None:
        torch.cuda.set_stream(stream)

    def convert(self, stream: Stream) -> Any:
        return to_torch_stream(stream)

    def set_device(self, gpu: int) -> None:
        torch.cuda.set_device(gpu)

    def _streampol_handle(self, gpu: int, current: Any) -> int:
        return int(current.cuda_stream) or LEGACY


class FastTorchFramework(TorchFramework):
    """Through the private calls behind them, at a twentieth of the cost. A stream is three numbers."""

    def __init__(self) -> None:
        self.get_stream = torch._C._cuda_getCurrentStream  # type: ignore[method-assign]
        self._set = torch._C._cuda_setStream
        self._current_handle = torch._C._cuda_getCurrentRawStream

    def set_stream(self, gpu: int, stream: Any) -> None:
        self._set(*stream)

    def _streampol_entering(self, gpu: int, stream: Any) -> Callable[[], object]:
        return partial(self._set, *stream)

    def _streampol_exiting(self, gpu: int, previous: Any) -> Callable[[], object]:
        return partial(self._set, *previous)

    def _streampol_probe(self, stream: Any) -> tuple[Callable[[int], object], object]:
        stream_id, gpu, device_type = stream
        converted = torch.cuda.Stream(stream_id=stream_id, device_index=gpu, device_type=device_type)
        return self._current_handle, converted.cuda_stream

    def convert(self, stream: Stream) -> Any:
        converted = to_torch_stream(stream)
        return converted.stream_id, converted.device_index, converted.device_type

    def _streampol_handle(self, gpu: int, current: Any) -> int:
        handle: int = self._current_handle(gpu)
        return handle or LEGACY


@cache
def framework() -> Framework | None:
    if torch.version.hip or not torch.cuda.is_available():
        return None
    try:
        fast = FastTorchFramework()
        _stream_id, _device_index, _device_type = fast.get_stream(0)
    except (AttributeError, TypeError, ValueError):
        return TorchFramework()
    return fast
