"""PyTorch tensors, on the CPU and on CUDA. Results are outside autograd."""

from typing import Any

import torch

from .. import _direct, _dtypes
from .._choice import Request
from .._devices import HOST, device_name
from .._operands import LEGACY, PER_THREAD, Cache, Layout, Operand
from .._streams import Stream
from .base import Adapter


def _public_current_handle(gpu: int) -> int:
    return int(torch.cuda.current_stream(gpu).cuda_stream)


# The private call is some fifty times faster.
_current_handle: Any = getattr(torch._C, "_cuda_getCurrentRawStream", _public_current_handle)

# By (handle, GPU). PyTorch keeps the handles that it has seen, so their owners are never dropped.
_seen_streams: dict[tuple[int, int], tuple[Any, object]] = {}


def to_torch_stream(stream: Stream) -> Any:
    """PyTorch's object for `stream`. Another library's stream lives from now on as long as the process.

    The per-thread stream gives the legacy one, with which CUDA keeps it ordered: the allocator would take
    every thread's handle 2 for one stream, and hand out memory that is still in use.
    """
    if stream._handle in (LEGACY, PER_THREAD):
        return torch.cuda.default_stream(stream._device)
    if isinstance(stream._owner, torch.cuda.Stream):
        return stream._owner
    key = (stream._handle, stream._device)
    if key not in _seen_streams:
        _seen_streams[key] = (torch.cuda.ExternalStream(*key), stream._owner)
    return _seen_streams[key][0]


def _from_torch_dtype(dtype: Any) -> _dtypes.DType:
    return _dtypes.from_name(str(dtype).removeprefix("torch."))


def _make_layout(key: Any) -> Layout:
    shape, strides, dtype, device = key
    if device.type not in ("cpu", "cuda") or (device.type == "cuda" and torch.version.hip):
        raise ValueError(f"a tensor on the device '{device}' has no memory on the host or a CUDA GPU")
    return Layout(shape, strides, _from_torch_dtype(dtype), HOST if device.type == "cpu" else device.index)


_layouts = Cache(_make_layout)
_torch_devices: Cache[int, Any] = Cache(lambda device: torch.device(device_name(device)))


_packed_dtypes: Cache[Any, int] = Cache(lambda dtype: _from_torch_dtype(dtype).packed)

for _kind in (torch.Tensor, torch.nn.Parameter):
    _direct.add_reader("torch", _kind, _packed_dtypes, _current_handle)


class TorchAdapter(Adapter):
    allocates_plainly = True

    def read(self, array: Any, request: Request, writable: bool) -> Operand:
        try:
            address = array.data_ptr()
            layout = _layouts[array.shape, array.stride(), array.dtype, array.device]
        except RuntimeError as error:
            raise TypeError(
                f"only dense tensors with storage are supported, not sparse or nested: {error}"
            ) from None
        if array.is_neg() or array.is_conj():
            raise ValueError(
                "the tensor is lazily negated or conjugated, so its memory does not hold its values; "
                "call resolve_neg() and resolve_conj() first"
            )
        # Once a storage is freed, as FSDP does by resizing it to 0, a view's address is its offset alone.
        if layout.size and address in (0, array.storage_offset() * layout.dtype.itemsize):
            raise TypeError("only dense tensors with storage are supported, and this one has none of its own")
        if writable and array.requires_grad and torch.is_grad_enabled():
            raise ValueError("the output requires grad, and autograd would not see the write; detach() it")
        gpu = layout.device
        if gpu == HOST:
            return Operand(address, layout, array)
        return Operand(address, layout, array, _current_handle(gpu) or LEGACY, True)

    def allocate(self, like: Any, layout: Layout, stream: Stream | None, requested: bool) -> Any:
        dtype = getattr(torch, layout.dtype.name, None)
        if dtype is None:
            raise TypeError(f"this version of PyTorch has no {layout.dtype.name}; give dtype=")
        gpu = layout.device
        if (
            stream is None
            or not requested
            or gpu == HOST
            or stream._handle == (_current_handle(gpu) or LEGACY)
        ):
            return torch.empty(layout.shape, dtype=dtype, device=_torch_devices[gpu])
        with torch.cuda.stream(to_torch_stream(stream)):
            return torch.empty(layout.shape, dtype=dtype, device=_torch_devices[gpu])


ADAPTER = TorchAdapter()


def adapter_for(kind: Any) -> Adapter:
    if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"{kind.__name__} defines its own values, so its storage cannot be read directly")
    return ADAPTER
