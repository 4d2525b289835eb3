"""Shows PyTorch's autograd a call on tensors, as `out.copy_(x.sum())` would.

Every call writes its outputs in place, the new ones of `reduce` too. So there is one node, `Reduce`, which
is put on an output once the work is queued. Its backward is made of PyTorch's own differentiable ops.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .. import _native
from .._core import dtypes as item_types
from .._core.devices import HOST
from .._core.streams import Stream
from .._ffi import ffi, lib
from .._libraries.torch import ADAPTER, records_gradients, to_torch_stream
from .._native import Call, Operand, Options

_LINEAR_OPS = ("sum", "mean")
_OTHER_WORK = "streampol.compute's calls, or for an Accumulator"


class _Formula(NamedTuple):
    """All that a backward needs but the call's tensors, so that it keeps none of them alive."""

    op: object
    options: Options
    has_offsets: bool
    shapes: Sequence[tuple[int, ...]]  # the inputs'
    host_stream: Stream | None


def run(call: Call, work: "_native.Work | None") -> None:
    """Launches `call`, unless autograd cannot follow it, and gives each output the node that it needs."""
    options, inputs, outputs = call.options, call.inputs, call.outputs
    h_init = options.h_init_with_grad
    sources = inputs if call.weights is None else [*inputs, call.weights]
    has_gradient = h_init is not None or any(each.requires_grad for each in sources)
    tracked = _outputs_to_track(outputs, has_gradient) if records_gradients() else []
    if not tracked:
        call.launch(work)
        return

    ops = _names_of_ops(call) if work is None else [_OTHER_WORK] * len(outputs)
    is_linear = any(ops[index] in _LINEAR_OPS for index in tracked)
    labels, shapes = call.offsets or call.keys, [each.shape for each in inputs]
    tensors = [each.owner if each.requires_grad else None for each in sources]
    named = None if call.request is None else call.lasting_stream()
    on_gpu = named if call.device != HOST else None
    # A backward runs on the stream that was current when its node was made.
    with torch.cuda.stream(to_torch_stream(on_gpu)) if on_gpu else contextlib.nullcontext():
        saved = [_savable(call, labels) if is_linear and labels is not None else None]
        if is_linear and _skips_nan(_native_options(options)):
            saved += [_savable(call, each) if _has_floats(each) else None for each in inputs]
        call.launch(work)
        for index in tracked:
            out = outputs[index].owner
            if work is None and isinstance(out.grad_fn, Reduce._backward_cls):
                out.detach_()  # Or an output that is used again and again would grow a chain of nodes.
            formula = _Formula(
                ops[index], options, call.offsets is not None, shapes, None if on_gpu else named
            )
            Reduce.apply(out, formula, saved, h_init, *tensors)


def _names_of_ops(call: Call) -> Sequence[object]:
    """Each names the option, if any, for which there is no backward."""
    options = _native_options(call.options)
    if options.flags & (lib.STREAMPOL_REDUCE_SOFTMAX | lib.STREAMPOL_REDUCE_LOG_SOFTMAX):
        return ["softmax"]
    has_labels = call.offsets or call.keys
    beyond = {
        "weights": call.weights,
        "where": call.where,
        "an index": call.index,
        "each": options.flags & lib.STREAMPOL_REDUCE_EACH,
        "groups along a later axis": has_labels
        and options.num_axes
        and options.axes[0] not in (0, -len(call.inputs[0].shape)),
    }
    option = next((name for name, is_given in beyond.items() if is_given), None)
    return [op if option is None else f"{op} with {option}" for op in call.options.ops]


def _native_options(options: Options) -> Any:
    return ffi.cast("streampol_reduce_options *", options.address)


def _skips_nan(options: Any) -> bool:
    return bool(options.flags & lib.STREAMPOL_REDUCE_SKIP_NAN)


def _has_floats(operand: Operand) -> bool:
    return operand.dtype.kind not in ("b", "i", "u")


def _outputs_to_track(outputs: Sequence[Operand], has_gradient: bool) -> list[int]:
    """The numbers of the outputs that need a node. Refuses the call if one cannot have it."""
    if has_gradient and not outputs:
        raise _refusal("an input requires grad, but an Accumulator keeps no gradient", "it")
    tracked = [
        index for index, out in enumerate(outputs) if out.requires_grad or (has_gradient and _has_floats(out))
    ]
    if tracked and torch._C._are_functorch_transforms_active():
        raise RuntimeError("streampol takes no tensor that requires grad inside a torch.func transform")
    for index in tracked:
        _check_output(outputs[index].owner)
    return tracked


def _check_output(out: Any) -> None:
    """PyTorch's rules for an in-place op, which it would apply only after the write."""
    if not isinstance(out, torch.Tensor):
        cause = "the output is not a tensor"
    elif out.is_inference():
        cause = "the output is an inference tensor"
    elif any(each is not None and each.requires_grad and each.is_leaf for each in (out, out._base)):
        raise _refusal("the output is a leaf that requires grad, or a view of one", "it")
    elif out._is_view() and torch._C._autograd._get_creation_meta(out).name != "DEFAULT":
        cause = "the output is a view that was made under no_grad, or by unbind, split or iteration"
        if out.requires_grad:
            raise _refusal(f"{cause}, and requires grad", "it")
    else:
        return
    raise _refusal(f"an input requires grad, but no gradient can pass, because {cause}", "the input")


def _refusal(cause: str, what: str) -> ValueError:
    return ValueError(f"{cause}; detach() {what}, or make the call under torch.no_grad()")


def _savable(call: Call, operand: Operand) -> Any:
    """The array, or a copy where autograd would not notice a later change."""
    if isinstance(operand.owner, torch.Tensor) and not operand.owner.is_inference():
        return operand.owner
    copy = ADAPTER.allocate(None, (operand.shape, operand.dtype, operand.device), None, False)
    # A sum over no axes copies an array of any library, with any strides.
    copying = Call(x=operand, d_out=copy, axis=(), stream=call.stream)
    call.launch(lambda *_: copying.launch(None))
    return copy


class Reduce(torch.autograd.Function):  # type: ignore[misc]
    """`saved` has the keys or offsets, and with skip_nan the inputs. Any of them may be None."""

    @staticmethod
    def forward(ctx: Any, out: Any, formula: _Formula, saved: list[Any], h_init: Any, *inputs: Any) -> Any:
        ctx.formula = formula
        ctx.dtypes = [None if each is None else each.dtype for each in (h_init, *inputs)]
        ctx.h_init_shape = None if h_init is None else h_init.shape
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        ctx.mark_dirty(out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        formula = ctx.formula
        if formula.op not in _LINEAR_OPS:
            raise NotImplementedError(
                f"streampol has no gradient for {formula.op}, only for a plain sum or mean; "
                "detach() the result, or use PyTorch's own op"
            )
        labels, *values = ctx.saved_tensors
        if formula.host_stream is not None and (labels is not None or values):
            formula.host_stream.synchronize()  # Work that is queued there may still write them.
        # For a view, None would also drop the gradient of the rest of its base.
        overwritten = torch.zeros_like(grad) if ctx.needs_input_grad[0] else None
        for_h_init, *for_inputs = _gradients(formula, grad, labels, values, ctx.dtypes)
        if for_h_init is not None:
            for_h_init = for_h_init.reshape(ctx.h_init_shape).cpu()
        return overwritten, None, None, for_h_init, *for_inputs


def _gradients(formula: _Formula, grad: Any, labels: Any, values: list[Any], dtypes: list[Any]) -> list[Any]:
    """For h_init and each input, in the type that `dtypes` has for it. A type of None asks for none."""
    options, shapes = _native_options(formula.options), formula.shapes
    axes = tuple(options.axes[0 : options.num_axes]) if options.axes else None
    groups = (
        _Axes(axes, shapes[0]) if labels is None else _Rows(labels, formula.has_offsets, shapes[0], len(grad))
    )
    masks = [
        _mask(options, shape, value, grad.device)
        for shape, value in zip(shapes, values or [None] * len(shapes), strict=True)
    ]
    counts_h_init = _counts_h_init(options)

    share = grad.reshape(groups.shape)
    if formula.op == "mean":
        count = sum(map(groups.count, shapes, masks), int(counts_h_init))
        wide = torch.float64 if {torch.float64, torch.complex128} & set(dtypes) else torch.float32
        share = share.to(torch.promote_types(share.dtype, wide))
        # With no items there is nothing to share out, but a second derivative would meet 0 / 0.
        share = share / (max(count, 1) if isinstance(count, int) else count.clamp(min=1))

    gradients = [None] * len(dtypes)
    if dtypes[0] is not None:
        total = share.sum(dtype=torch.promote_types(share.dtype, dtypes[0]))
        gradients[0] = _converted(total if counts_h_init else torch.zeros_like(total), dtypes[0])
    for place, (shape, mask) in enumerate(zip(shapes, masks, strict=True), start=1):
        if dtypes[place] is not None:
            spread = groups.spread(_converted(share, dtypes[place]), shape)
            gradients[place] = spread if mask is None else torch.where(mask, spread, 0)
    return gradients


def _converted(grad: Any, dtype: Any) -> Any:
    return (grad if dtype.is_complex else torch.real(grad)).to(dtype)


def _mask(options: Any, shape: tuple[int, ...], values: Any, device: Any) -> Any:
    """The items that num_items and skip_nan leave, or None for all."""
    mask = None if values is None else ~values.isnan()
    if not options.num_items:
        return mask
    first = torch.zeros(math.prod(shape), dtype=torch.bool, device=device)
    first[: options.num_items[0]].fill_(True)
    return first.view(shape) if mask is None else first.view(shape) & mask


def _counts_h_init(options: Any) -> bool:
    item = options.h_init
    if not item or not _skips_nan(options):
        return bool(item)
    memory = bytearray(ffi.buffer(item.data, item.dtype.bits // 8))
    dtype = item_types.from_fields(item.dtype.code, item.dtype.bits, item.dtype.lanes)
    return not torch.frombuffer(memory, dtype=getattr(torch, dtype.name)).isnan()


class _Axes:
    """Results along axes, or one of all the inputs. `shape` is theirs, such that they broadcast."""

    def __init__(self, axes: tuple[int, ...] | None, shape: tuple[int, ...]) -> None:
        self._axes = None if axes is None else [axis % len(shape) for axis in axes]
        self.shape: tuple[int, ...] = ()
        if self._axes is not None:
            self.shape = tuple(1 if axis in self._axes else extent for axis, extent in enumerate(shape))

    def count(self, shape: tuple[int, ...], mask: Any) -> Any:
        if mask is None:
            return math.prod(shape if self._axes is None else [shape[axis] for axis in self._axes])
        if self._axes is None:
            return mask.sum()
        return mask.sum(self._axes, keepdim=True) if self._axes else mask.long()

    def spread(self, share: Any, shape: tuple[int, ...]) -> Any:
        return share.expand(shape)


class _Rows:
    """Results by keys or offsets. No label is trusted: PyTorch would end the process for a bad index."""

    def __init__(self, labels: Any, are_offsets: bool, shape: tuple[int, ...], count: int) -> None:
        keys = labels.long()
        if are_offsets:
            rows = torch.arange(shape[0], device=keys.device)
            keys = torch.searchsorted(keys.contiguous(), rows, right=True) - 1
        self.shape = (count, *shape[1:])
        self._keys = keys.clamp(0, max(count - 1, 0))
        self._is_left_out = (keys != self._keys).view(shape[0], *[1] * (len(shape) - 1))

    def count(self, shape: tuple[int, ...], mask: Any) -> Any:
        if not self.shape[0]:
            return 0
        counted = (~self._is_left_out if mask is None else mask & ~self._is_left_out).long()
        return counted.new_zeros((self.shape[0], *counted.shape[1:])).index_add_(0, self._keys, counted)

    def spread(self, share: Any, shape: tuple[int, ...]) -> Any:
        if not self.shape[0]:
            return share.new_zeros(shape)
        return torch.where(self._is_left_out, share.new_zeros(()), share.index_select(0, self._keys))
