"""Shows PyTorch's autograd a call on tensors, as `x.sum()` or `out.copy_(x.sum())` would."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from .. import _native
from .._core import dtypes as item_types
from .._core.devices import HOST
from .._core.errors import TracedError
from .._core.streams import Stream
from .._ffi import ffi, lib
from .._libraries.torch import ADAPTER, records_gradients, to_torch_stream
from .._native import Call, Operand, Options
from .._transforms.derivatives import REUSES_RESULT, reads_inputs
from .._transforms.kit import Kit
from .._transforms.reduction import Reduction
from .._transforms.torch_node import Reduce, attach_reduction, reduction_rule
from .._transforms.torch_ops import KIT
from .groups import Part

_OTHER_WORK = "streampol.compute's calls, or for an Accumulator"
_METHODS = {
    getattr(lib, f"STREAMPOL_QUANTILE_{name.upper()}"): name
    for name in ("linear", "lower", "higher", "nearest", "midpoint")
}
_FLAGS = {
    "is_list": lib.STREAMPOL_REDUCE_LIST,
    "each": lib.STREAMPOL_REDUCE_EACH,
    "skip_nan": lib.STREAMPOL_REDUCE_SKIP_NAN,
}


def run(call: Call, work: "_native.Work | None") -> None:
    """Launches `call`, unless autograd cannot follow it, and gives each output the node that it needs."""
    if torch._C._are_functorch_transforms_active():
        raise TracedError("inside a torch.func transform, only reduce() takes a tensor that requires grad")
    outputs, options = call.given_outputs, call.options
    if call.is_plain and outputs[0].is_floating_point() and not torch.is_inference_mode_enabled():
        _run_plain(call, options, call.given_inputs[0], outputs[0])
        return
    if not records_gradients():
        tracked: Sequence[int] = ()
    elif call.has_new_outputs and type(outputs[0]) is torch.Tensor:
        tracked = [place for place, out in enumerate(outputs) if out.is_floating_point() or out.is_complex()]
    else:
        tracked = _outputs_to_track(call)

    if not tracked:
        call.launch(work)
    elif call.request is None:
        _launch_and_attach(call, work, outputs, tracked, None)
    else:
        named, is_on_host = call.lasting_stream(), call.device == HOST
        assert named is not None
        # A backward runs on the stream that was current when its node was made.
        with contextlib.nullcontext() if is_on_host else torch.cuda.stream(to_torch_stream(named)):
            _launch_and_attach(call, work, outputs, tracked, named if is_on_host else None)


def _run_plain(call: Call, options: Options, x: Any, out: Any) -> None:
    """One op on one tensor, into a new one. It is most small calls, and this takes a third off their time."""
    (op,), blanks = options.ops, None
    saved: tuple[Any, ...] = (x, out) if op in REUSES_RESULT else (x,)
    if not reads_inputs(op, False, False):
        saved, blanks = saved[1:], ((x.shape, x.dtype),)
    call.launch(None)
    rule = partial(reduction_rule, op, partial(_read_options, options), (), blanks)
    Reduce.apply(None, (out, rule, saved), x, None, None)


def _launch_and_attach(
    call: Call,
    work: "_native.Work | None",
    outputs: list[Any],
    tracked: Sequence[int],
    host_stream: Stream | None,
) -> None:
    options, is_new, operands = call.options, call.has_new_outputs, call.given_operands
    ops = options.ops if work is None else [_OTHER_WORK] * len(outputs)
    skip_nan = bool(options.flags & lib.STREAMPOL_REDUCE_SKIP_NAN)
    inputs = call.given_inputs
    if not all(map(_is_savable, inputs)):
        has_weights = "weights" in operands
        are_read = work is None and any(reads_inputs(ops[place], skip_nan, has_weights) for place in tracked)
        inputs = [_savable(call, *pair, are_read) for pair in zip(inputs, call.inputs, strict=True)]
    if operands:
        operands = _savable_operands(call, operands)
    call.launch(work)
    read_options = partial(_read_options, options, host_stream)
    for place in tracked:
        out = outputs[place]
        if not is_new and work is None and isinstance(out.grad_fn, Reduce._backward_cls):
            out.detach_()  # Or an output that is used again and again would grow a chain of nodes.
        attach_reduction(
            out, ops[place], skip_nan, read_options, inputs, operands, options.h_init_with_grad, is_new
        )


def _read_options(options: Options, host_stream: Stream | None = None) -> tuple[Kit, Reduction]:
    """Only a backward pays for this."""
    if host_stream is not None:
        host_stream.synchronize()  # Work that is queued there may still write what was saved.
    fields = ffi.cast("streampol_reduce_options *", options.address)
    flags: dict[str, Any] = {name: bool(fields.flags & flag) for name, flag in _FLAGS.items()}
    return KIT, Reduction(
        (),
        axis=list(fields.axes[0 : fields.num_axes]) if fields.axes else None,
        num_keys=fields.num_keys[0] if fields.num_keys else None,
        num_items=fields.num_items[0] if fields.num_items else None,
        h_init=_read_number(fields.h_init) if options.h_init_with_grad is None else options.h_init_with_grad,
        ddof=fields.ddof,
        method=_METHODS[fields.method],
        **_read_q(fields.q),
        **flags,
    )


def _read_numbers(array: Any) -> list[Any]:
    """Those of one of the options' own host arrays."""
    dtype = item_types.from_fields(array.dtype.code, array.dtype.bits, array.dtype.lanes)
    memory = bytearray(ffi.buffer(array.data, dtype.itemsize * (array.shape[0] if array.ndim else 1)))
    return torch.frombuffer(memory, dtype=getattr(torch, dtype.name)).tolist() if memory else []


def _read_number(item: Any) -> Any:
    return _read_numbers(item)[0] if item and item.dtype.lanes == 1 else None


def _read_q(q: Any) -> dict[str, Any]:
    return {"qs": _read_numbers(q)} if q and q.ndim else {"q": _read_number(q)}


def _has_floats(operand: Operand) -> bool:
    return operand.dtype.kind not in ("b", "i", "u")


def _outputs_to_track(call: Call) -> list[int]:
    """The numbers of the outputs that need a node. Refuses the call if one cannot have it."""
    outputs, sources = call.outputs, [*call.given_inputs, call.given_operands.get("weights")]
    has_gradient = call.options.h_init_with_grad is not None or any(
        getattr(each, "requires_grad", False) for each in sources
    )
    if has_gradient and not outputs:
        raise _refusal("an input requires grad, but an Accumulator keeps no gradient", "it")
    tracked = [
        index for index, out in enumerate(outputs) if out.requires_grad or (has_gradient and _has_floats(out))
    ]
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


def _is_savable(array: Any) -> bool:
    """Whether autograd would notice a later change."""
    return isinstance(array, torch.Tensor) and not array.is_inference()


def _savable(call: Call, array: Any, operand: Operand, is_read: bool = True) -> Any:
    """The array, or else a copy. If the backward will not read it, any tensor of its shape does."""
    if isinstance(array, Operand) and _is_savable(array.owner):
        array = array.owner
    if _is_savable(array):
        return array
    if not is_read:
        return torch.empty((), dtype=torch.bool).expand(operand.shape)
    copy = ADAPTER.allocate(None, (operand.shape, operand.dtype, operand.device), None, False)
    # A sum over no axes copies an array of any library, with any strides.
    op = "any" if operand.dtype.kind == "b" else "sum"
    copying = Call(x=operand, d_out=copy, op=op, axis=(), stream=call.stream)
    call.launch(lambda *_: copying.launch(None))
    return copy


def _savable_operands(call: Call, given: dict[str, Any]) -> dict[str, Any]:
    index = given.get("index")
    if isinstance(index, Part) and _is_savable(index.sort):
        given["sorted_index"] = index.sort
    arrays = {name: each.array if isinstance(each, Part) else each for name, each in given.items()}
    return {
        name: each if _is_savable(each) else _savable(call, each, Call(x=each, stream=call.stream).inputs[0])
        for name, each in arrays.items()
    }
