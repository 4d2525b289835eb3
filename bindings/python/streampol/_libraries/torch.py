"""PyTorch's tensors, on the CPU and on CUDA, and its current stream.

A tracer would miss a call, so under one a tensor is not read.
"""

import contextlib
import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NoReturn

import torch

from .. import _native
from .._core import dtypes
from .._core.cache import Cache
from .._core.devices import HOST, device_name
from .._core.errors import TracedError
from .._core.protocols import LEGACY, PER_THREAD
from .._core.streams import Stream
from .._native import Call, Operand
from .adapter import Adapter, Layout
from .framework import Framework


def _public_current_handle(gpu: int) -> int:
    return int(torch.cuda.current_stream(gpu).cuda_stream)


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


_ADVICE = "use reduce(), or make the call outside"
_dtypes: Cache[Any, dtypes.DType] = Cache(lambda dtype: dtypes.from_name(str(dtype).removeprefix("torch.")))


def _describe(tensor: Any) -> Operand:
    """By its attributes: before PyTorch 2.10, and for a tensor that its C exchange API does not lend."""
    device = tensor.device
    if device.type == "meta":
        raise TracedError("a tensor on the device 'meta' has no memory")
    if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
        raise ValueError(f"a tensor on the device '{device}' has no memory on the host or a CUDA GPU")
    try:
        address, shape, strides = tensor.data_ptr(), tuple(tensor.shape), tensor.stride()
    except RuntimeError as error:
        _refuse_storage(tensor, f"not sparse or nested: {error}")
    dtype, place = _dtypes[tensor.dtype], HOST if device.type == "cpu" else device.index
    return Operand(address, shape, tuple([each * dtype.itemsize for each in strides]), dtype, place, tensor)


def _refuse_storage(tensor: Any, detail: str = "and this one has none of its own") -> NoReturn:
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TracedError(f"a tensor that a torch.func transform traces has no memory; {_ADVICE}") from None
    raise TypeError(f"only dense tensors with storage are supported, {detail}") from None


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


_AUTOGRAD = torch._C._dispatch_key_parse("AutogradFunctionality")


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


def _refuse_tracer() -> None:
    if tracer := _name_tracer():
        raise TracedError(f"{tracer} cannot record a streampol call that writes into an array; {_ADVICE}")


def _refuse_if_watched(tensor: Any) -> None:
    _refuse_tracer()
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        _refuse_storage(tensor)
    # Inside one of PyTorch's ops, autograd has already seen to the tangent.
    if _forward_ad._current_level < 0 or torch._C._dispatch_tls_is_dispatch_key_excluded(_AUTOGRAD):
        return
    if _forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError("streampol has no forward-mode derivatives, and the tensor has a tangent")


def records_gradients() -> bool:
    """Whether an op on a tensor that requires grad would now get a grad_fn."""
    return bool(torch.is_grad_enabled()) and not torch.is_inference_mode_enabled()


def _increment_each(tensors: tuple[Any]) -> None:
    """Autograd never saves an inference tensor, which therefore has no version."""
    for tensor in tensors:
        if not tensor.is_inference():
            torch._C._increment_version(tensor)


# Those whose PyTorch twins give float32 under autocast.
_AUTOCAST_OPS = {
    "cuda": ("sum", "prod", "norm1", "norm2", "absmax", "logsumexp", "softmax", "log_softmax"),
    "cpu": ("prod", "quantile"),
}


def autocast_dtype(op: object, inputs: Sequence[Any], weights: Any, has_labels: bool) -> str | None:
    """With labels or weights, a sum stands for `index_add` or a matrix product, and keeps its type."""
    place = inputs[0].device.type
    if op not in _AUTOCAST_OPS.get(place, ()) or not torch.is_autocast_enabled(place):
        return None
    if op == "sum" and (has_labels or weights is not None):
        return None
    arrays = inputs if weights is None else [*inputs, weights]
    return "float32" if all(each.dtype in (torch.float16, torch.bfloat16) for each in arrays) else None


def _autocast_dtypes(call: Call) -> object:
    inputs, operands = call.given_inputs, call.given_operands
    has_labels = "keys" in operands or "offsets" in operands
    chosen = [autocast_dtype(op, inputs, operands.get("weights"), has_labels) for op in call.options.ops]
    return chosen if len(chosen) > 1 else chosen[0]


def _scratch(size: int, gpu: int) -> Any:
    with torch._C._DisableTorchDispatch():
        return torch.empty(size, dtype=torch.uint8, device=gpu)


_native.connect(
    torch_scratch=_scratch,
    torch_is_autocasting=torch._C._is_any_autocast_enabled,
    torch_autocast_dtype=_autocast_dtypes,
    torch_exchange=getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
    torch_dtypes=_dtypes,
    torch_describe=_describe,
    torch_stream=_current_handle,
    torch_has_key=_address_of_key_test(),
    torch_tracing_keys=tuple(map(int, _TRACING_KEYS)),
    torch_forward_ad=vars(_forward_ad),
    torch_refuse_if_watched=_refuse_if_watched,
    torch_refuse_storage=_refuse_storage,
    torch_is_grad_enabled=torch.is_grad_enabled,
    torch_copy_with_grad=lambda tensor: tensor.clone() if records_gradients() else None,
    # From PyTorch 2.5 on, the private call does just that.
    torch_count_writes=torch._C._increment_version if torch.__version__ >= "2.5" else _increment_each,
)


def _working_on(stream: Stream | None) -> Any:
    return contextlib.nullcontext() if stream is None else torch.cuda.stream(to_torch_stream(stream))


def holds_its_values(tensor: Any) -> bool:
    """False if `with_its_values` would make it readable."""
    try:
        is_misaligned = tensor.is_cpu and tensor.data_ptr() % tensor.element_size() != 0
    except RuntimeError:  # It has no storage, which no copy cures.
        return True
    return not (is_misaligned or tensor.is_neg() or tensor.is_conj())


def with_its_values(tensor: Any, stream: Stream | None) -> Any:
    """A copy that passes gradients on."""
    with _working_on(stream):
        return tensor.clone().resolve_conj().resolve_neg()


class TorchAdapter(Adapter):
    read = staticmethod(_native.read_torch)

    @staticmethod
    def upload(like: Any, array: Any, gpu: int, stream: Stream | None) -> Any:
        """It takes a tensor too, and passes its gradient on. From pinned memory, the caller need not wait."""
        if not isinstance(array, torch.Tensor):
            # PyTorch does not know the types of ml_dtypes.
            bits = array if array.dtype.isbuiltin != 2 else array.view(f"i{array.itemsize}")
            array = torch.from_numpy(bits.copy()).view(getattr(torch, array.dtype.name))
        with _working_on(stream):
            return array.contiguous().pin_memory().to(device_name(gpu), non_blocking=True)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        if _count_modes():
            # Selective checkpointing may cache the result of any op that it sees, and forbids writing to it.
            with torch._C._DisableTorchDispatch():
                return _allocate_on(layout, stream if requested else None)
        return _allocate_on(layout, stream) if requested else _allocators[layout]()


def _allocate_on(layout: Layout, stream: Stream | None) -> Any:
    gpu = layout[2]
    if stream is None or gpu == HOST or stream._handle == (_current_handle(gpu) or LEGACY):
        return _allocators[layout]()
    with torch.cuda.stream(to_torch_stream(stream)):
        return _allocators[layout]()


def _bind_empty(layout: Layout) -> Callable[[], Any]:
    shape, dtype, device = layout
    if not hasattr(torch, dtype.name):
        raise TypeError(f"this version of PyTorch has no {dtype.name}; give dtype=")
    return partial(
        torch.empty, size=shape, dtype=getattr(torch, dtype.name), device=torch.device(device_name(device))
    )


_allocators = Cache(_bind_empty)


ADAPTER = TorchAdapter()


def adapter_for(kind: Any) -> Adapter:
    if not issubclass(kind, torch.Tensor):
        raise TypeError(
            "a value that torch.fx traces has no memory; make the call outside, or torch.fx.wrap it"
        )
    if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        _refuse_tracer()
        if kind.__module__.startswith("torch_geometric.") and hasattr(kind, "as_tensor"):
            raise TypeError(f"{kind.__name__} wraps a tensor; pass as_tensor()")
        raise TracedError(f"{kind.__name__} defines its own values, so its storage cannot be read directly")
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
