"""The one node that streampol puts in PyTorch's autograd graph.

A result is computed first, and then gets its node. So a call, a write into a tensor and an op all share it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch

from .derivatives import REUSES_RESULT, gradients, reads_inputs
from .kit import Kit
from .reduction import Array, Reduction

# Takes the result's gradient, the saved tensors and which sources want a gradient. Gives one for each source.
Rule = Callable[[Array, Sequence[Array], Sequence[bool]], Sequence[Array]]
# Gives the kit, and a call without its arrays.
ReadOptions = Callable[[], tuple[Kit, Reduction]]

_are_transforms_active = torch._C._are_functorch_transforms_active
_is_legacy_batch = torch._C._functorch.is_legacy_batchedtensor


# Like a built-in op's node, it serves one level of torch.func's transforms. The public class is slower, and
# cannot be used from inside an op.
class Reduce(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, overwritten: Array, made: tuple[Array, Rule, Sequence[Array]], *_: Array) -> Array:
        result, ctx.rule, saved = made
        ctx.set_materialize_grads(False)
        if saved:
            ctx.save_for_backward(*saved)
        if overwritten is not None:
            ctx.mark_dirty(result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Array) -> tuple[Array, ...]:
        wanted = ctx.needs_input_grad
        if grad is None:
            return (None,) * len(wanted)
        # For a view, None would also drop the gradient of the rest of its base.
        overwritten = torch.zeros_like(grad) if wanted[0] else None
        rule = partial(_for_each_row, ctx.rule) if _is_legacy_batch(grad) else ctx.rule
        return overwritten, None, *rule(grad, ctx.saved_tensors, wanted[2:])

    @staticmethod
    def jvp(*_: Any) -> Array:
        raise NotImplementedError("streampol has no forward-mode derivatives, and a tensor has a tangent")


def _for_each_row(rule: Rule, grads: Array, saved: Sequence[Array], wanted: Sequence[bool]) -> list[Array]:
    """`is_grads_batched` and vectorized Jacobians use an older vmap, which takes no rule from Python."""
    found = zip(*[rule(grad, saved, wanted) for grad in torch._remove_batch_dim(grads, 1, 0, 0)], strict=True)
    return [None if each[0] is None else torch._add_batch_dim(torch.stack(each), 0, 1) for each in found]


def is_followed(sources: Sequence[Array]) -> bool:
    """Whether a result of these needs a node. Any of them may be None."""
    return torch.autograd.forward_ad._current_level >= 0 or (
        torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in sources)
    )


def attach(
    result: Array, rule: Rule, saved: Sequence[Array], sources: Sequence[Array], is_new: bool = True
) -> None:
    if not _are_transforms_active():
        Reduce.apply(None if is_new else result, (result, rule, saved), *sources)
        return
    with torch._functorch.utils.enable_single_level_autograd_function():
        Reduce.apply(None, (result, rule, saved), *sources)


def attach_reduction(
    result: Array,
    op: Any,
    skip_nan: bool,
    read_options: ReadOptions,
    inputs: Sequence[Array],
    operands: Mapping[str, Array],
    h_init: Array = None,
    is_new: bool = True,
) -> None:
    """Keeps alive only what the backward reads."""
    weights, saved, blanks = operands.get("weights"), [*operands.values()], None
    if reads_inputs(op, skip_nan, weights is not None and weights.requires_grad):
        saved += inputs
    else:
        blanks = [(each.shape, each.dtype) for each in inputs]
    if is_new and op in REUSES_RESULT:
        saved.append(result)
    rule = partial(reduction_rule, op, read_options, tuple(operands), blanks)
    attach(result, rule, saved, [*inputs, weights, h_init], is_new)


def reduction_rule(
    op: Any,
    read_options: ReadOptions,
    names: Sequence[str],
    blanks: Sequence[tuple[Any, Any]] | None,
    grad: Array,
    saved: Sequence[Array],
    wanted: Sequence[bool],
) -> list[Array]:
    """`saved` has the operands in `names`, the inputs unless they are `blanks`, and perhaps the result."""
    kit, options = read_options()
    operands, rest = dict(zip(names, saved, strict=False)), saved[len(names) :]
    if blanks is None:
        inputs, rest = rest[: len(wanted) - 2], rest[len(wanted) - 2 :]
    else:
        inputs = [
            torch.empty_strided(shape, [0] * len(shape), dtype=dtype, device=grad.device)
            for shape, dtype in blanks
        ]
    call = options.replace(ops=[op], inputs=inputs, **operands)
    *found, for_h_init = gradients(kit, call, rest[0] if rest else None, grad, wanted)
    return [*found, None if for_h_init is None else for_h_init.cpu()]
