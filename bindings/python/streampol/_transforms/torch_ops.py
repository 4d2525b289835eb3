"""The ops `torch.ops.streampol.*`, which PyTorch's tracers record in place of a call.

They are registered from Python, so nothing is compiled against PyTorch. An exported program names them, so
a schema may only gain arguments with defaults.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._core.errors import TracedError, check
from .._ffi import ffi, lib
from .._libraries.torch import autocast_dtype
from .._native import Call
from . import batching, derivatives
from .kit import Kit
from .reduction import OPERANDS, Array, Reduction
from .torch_node import attach, attach_reduction, is_followed

LIBRARY = torch.library.Library("streampol", "DEF")
_COPIES_ON, _FEWEST_ROWS_TO_COPY = "cuda", 2**17
_SYMBOLS: dict[type, Any] = {torch.SymFloat: float, torch.SymInt: int}
_OPERANDS = ", ".join(f"Tensor? {name}=None" for name in OPERANDS)
_OPTIONS = (
    'str ops="sum", int[]? axis=None, SymInt? num_keys=None, SymInt? num_items=None, str? dtype=None, '
    "Scalar? h_init=None, Scalar? fill=None, bool is_list=False, bool each=False, bool keepdims=False, "
    "bool exact=False, bool skip_nan=False, float ddof=0.0, Scalar? q=None, float[]? qs=None, "
    'str q_type="d", str method="linear"'
)


def _define(schema: str, run: Any, describe: Any, follow: Any, batch: Any) -> Any:
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"streampol::{name}", describe, lib=LIBRARY)
    if torch.__version__ >= "2.5":
        torch.library.register_vmap(f"streampol::{name}", batch, lib=LIBRARY)
    if follow is not None:
        LIBRARY.impl(name, follow, "Autograd")
    return getattr(torch.ops.streampol, name).default


def _without_autograd(op: Any, *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return op(*arguments)


def _call_library(function: Any, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
    """`function` takes the address of all the arrays, and the stream."""
    call = Call(is_recorded=True)
    for array in inputs:
        call.add_input(array)
    for array in outputs:
        call.add_output(array)
    call.launch(
        lambda arrays, _, stream: check(
            function(ffi.cast("streampol_array *", arrays), ffi.cast("streampol_stream *", stream))
        )
    )


def _one_by_one(op: Any, info: Any, dims: Sequence[int | None], *arguments: Any) -> Any:
    results = [
        op(
            *[
                each if dim is None else each.select(dim, place)
                for each, dim in zip(arguments, dims, strict=True)
            ]
        )
        for place in range(info.batch_size)
    ]
    if isinstance(results[0], tuple):
        return tuple(map(torch.stack, zip(*results, strict=True))), (0,) * len(results[0])
    return torch.stack(results), 0


# ---- reduce ----


def _read(*arguments: Any) -> Reduction:
    call = Reduction(*arguments)
    for name in ("h_init", "fill", "q"):  # With dynamic shapes, any number may be a symbol.
        if fix := _SYMBOLS.get(type(getattr(call, name))):
            call = call.replace(**{name: fix(getattr(call, name))})
    return call.replace(ops=call.ops.split(",")) if isinstance(call.ops, str) else call


def record(call: Reduction) -> list[Array]:
    dtype = call.dtype if call.dtype is None else str(call.dtype)
    return _reduce(*call.replace(inputs=list(call.inputs), ops=",".join(call.ops), dtype=dtype))  # type: ignore[no-any-return]


def _run_reduce(*arguments: Any) -> list[Array]:
    return list(_read(*arguments).to_call(is_recorded=True).run_into_new())


def _describe_reduce(*arguments: Any) -> list[Array]:
    call = _read(*arguments)
    types = [getattr(torch, dtype.name) for dtype in call.result_dtypes()]
    return [call.inputs[0].new_empty(call.result_shape, dtype=dtype) for dtype in types]


def _follow_reduce(*arguments: Any) -> list[Array]:
    call, results = _read(*arguments), _without_autograd(_reduce, *arguments)
    sources = [*call.inputs, call.weights]
    if is_followed(sources):
        operands = {name: getattr(call, name) for name in OPERANDS}
        options = call.map_arrays(lambda _: None)
        for op, result in zip(call.ops, results, strict=True):
            if result.is_floating_point() or result.is_complex():
                attach_reduction(result, op, call.skip_nan, lambda: (KIT, options), call.inputs, operands)
    return results  # type: ignore[no-any-return]


def _batch_reduce(info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[list[Array], list[int]]:
    results = batching.batched(KIT, _read(*arguments), Reduction(*dims), info.batch_size)
    return results, [0] * len(results)


_reduce = _define(
    f"reduce(Tensor[] inputs, {_OPERANDS}, {_OPTIONS}) -> Tensor[]",
    _run_reduce,
    _describe_reduce,
    _follow_reduce,
    _batch_reduce,
)


# ---- take ----


def copy_rows(array: Array, index: Array) -> Array:
    """`array.index_select(0, index)`, or None where that is as quick. PyTorch spends a block on each row."""
    is_plain = {type(array), type(index)} <= {
        torch.Tensor,
        torch.nn.Parameter,
    } and array.device.type == _COPIES_ON
    if not (
        is_plain
        and index.ndim == 1
        and array.ndim > 1
        and len(index) >= max(_FEWEST_ROWS_TO_COPY, len(array))
    ):
        return None
    try:
        Call(x=array, weights=index)
    except (TypeError, ValueError):  # A tracer is at work, or PyTorch has a better error.
        return None
    least, most = index.aminmax()
    torch._assert_async((least >= 0) & (most < len(array)), "an index is out of bounds")
    rows = array.detach().flatten(1).contiguous()
    out = array.new_empty((len(index), *array.shape[1:]))
    _call_library(
        lambda each, on: lib.streampol_take_rows(each, each + 1, each + 2, on),
        [rows, index],
        [out.flatten(1)],
    )
    return out


def _select_rows(array: Array, index: Array, _sorted_index: Array) -> Array:
    index = index if index.dtype in (torch.int32, torch.int64) else index.long()
    copies = copy_rows(array, index)
    return array.index_select(0, index) if copies is None else copies


def _follow_take(array: Array, index: Array, sorted_index: Array) -> Array:
    # A compiler sees PyTorch's own op here, and can fuse it with its neighbours.
    rows, result = array.shape[0], _without_autograd(_select_rows, array, index, None)
    if is_followed([array]):
        attach(
            result,
            lambda grad, saved, _: [derivatives.gradient_of_take(KIT, rows, saved[0], saved[1], grad)],
            [index, sorted_index],
            [array],
        )
    return result


def _batch_take(info: Any, dims: Sequence[Any], *arrays: Array) -> Any:
    return batching.batched_take(KIT, arrays, dims, info.batch_size), 0


_take = _define(
    "take(Tensor array, Tensor index, Tensor? sorted_index) -> Tensor",
    _select_rows,
    _select_rows,
    _follow_take,
    _batch_take,
)


# ---- dot_rows ----


def _describe_dot_rows(u: Array, u_index: Array, *_: Array) -> Array:
    return u.new_empty((u_index.shape[0], u.shape[1]))


def _run_dot_rows(*arrays: Array) -> Array:
    out = _describe_dot_rows(*arrays)
    _call_library(lambda each, on: lib.streampol_dot_rows(*[each + i for i in range(5)], on), arrays, [out])
    return out


def _follow_dot_rows(*arrays: Array) -> Array:
    def rule(grad: Array, saved: Sequence[Array], wanted: Sequence[bool]) -> list[Array]:
        u, u_index, v, v_index = saved
        sides = (u.shape[0], u_index, v, v_index), (v.shape[0], v_index, u, u_index)
        return [
            derivatives.gradient_of_dot_rows(KIT, *side, grad) if is_wanted else None
            for side, is_wanted in zip(sides, wanted, strict=True)
        ]

    result = _without_autograd(_dot_rows, *arrays)
    if is_followed(arrays[::2]):
        attach(result, rule, arrays, arrays[::2])
    return result


def _batch_dot_rows(info: Any, dims: Sequence[Any], *arrays: Array) -> Any:
    return batching.batched_dot_rows(KIT, arrays, dims, info.batch_size), 0


_dot_rows = _define(
    "dot_rows(Tensor u, Tensor u_index, Tensor v, Tensor v_index) -> Tensor",
    _run_dot_rows,
    _describe_dot_rows,
    _follow_dot_rows,
    _batch_dot_rows,
)


# ---- sort_keys ----


def _describe_sort(keys: Array, num_keys: Any) -> tuple[Array, Array]:
    dtype = torch.int64 if keys.device.type == "cpu" else torch.int32
    return keys.new_empty(keys.numel() + num_keys + 2, dtype=dtype), keys.new_empty(
        num_keys, dtype=torch.int64
    )


def _run_sort(keys: Array, num_keys: int) -> tuple[Array, Array]:
    def sort(arrays: Any, stream: Any) -> Any:
        fields = {"size": ffi.sizeof("streampol_groups"), "sorted_keys": arrays + 1, "counts": arrays + 2}
        return lib.streampol_sort_keys(arrays, ffi.new("streampol_groups *", fields), stream)

    results = _describe_sort(keys, num_keys)
    _call_library(sort, [keys], results)
    return results


sort_keys: Callable[[Array, Any], tuple[Array, Array]] = _define(
    "sort_keys(Tensor keys, SymInt num_keys) -> (Tensor, Tensor)",
    _run_sort,
    _describe_sort,
    None,
    lambda *arguments: _one_by_one(sort_keys, *arguments),
)


def make_groups(keys: Array, num_keys: Any) -> tuple[Array, ...]:
    """The keys, their sort, the counts and the ids."""
    return keys.clone(), *sort_keys(keys, num_keys), torch.arange(num_keys, device=keys.device)


def as_array(value: Any) -> Array:
    """None unless a tracer can take it for an array."""
    return value if isinstance(value, torch.Tensor) else None


def is_exporting() -> bool:
    # In 2.11, the public function is always true in the eyes of torch.compile.
    if hasattr(torch.compiler, "_is_exporting_flag"):
        return bool(torch.compiler._is_exporting_flag)
    return hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting()


def usable_sort(sort: Array) -> Array:
    """Its layout is private to one version, so an exported program must not keep it."""
    return None if is_exporting() else sort


def default_dtype(op: str, call: Reduction) -> str | None:
    return autocast_dtype(op, call.inputs, call.weights, call.keys is not None or call.offsets is not None)


class TorchKit(Kit):
    xp = torch
    movedim = staticmethod(torch.movedim)
    index_type = torch.int64

    def reduce(self, call: Reduction) -> Sequence[Array]:
        if call.dtype is None and torch._C._is_any_autocast_enabled():
            call = call.replace(dtype=call.result_dtypes()[0].name)
        if call.sorted_index is None or not is_followed([*call.inputs, call.weights]):
            try:  # The op costs twice as much as the call.
                return call.map_arrays(torch.Tensor.resolve_conj).to_call().run_into_new()  # type: ignore[no-any-return]
            except TracedError:
                pass
        return record(call)

    def take(self, array: Array, index: Array, sorted_index: Array = None) -> Array:
        return _take(array, index, sorted_index)

    def dot_rows(self, u: Array, u_index: Array, v: Array, v_index: Array) -> Array:
        return _dot_rows(u, u_index, v, v_index)

    def sort(self, keys: Array, num_keys: Any) -> Array:
        return sort_keys(keys, num_keys)[0]

    def dtype_named(self, name: str) -> Any:
        return getattr(torch, name)

    def astype(self, array: Array, dtype: Any) -> Array:
        return array.to(dtype)

    def sign(self, array: Array) -> Array:
        return array.sgn()

    def scalar(self, value: Any, dtype: Any, like: Array) -> Array:
        if isinstance(value, torch.Tensor):
            return self.convert(value.reshape(()), dtype).to(like.device)
        return torch.full((), value, dtype=dtype, device=like.device)

    def arange(self, count: Any, like: Array) -> Array:
        return torch.arange(count, device=like.device)


KIT = TorchKit()
