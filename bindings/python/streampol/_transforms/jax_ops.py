"""JAX's primitives for a reduction. XLA runs them through the handlers of native/xla.c.

The rules give gradients. JAX wants derivatives the other way round, so it transposes them, and for `grad`
back.
"""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
import numpy as np
from jax.interpreters import ad, batching, mlir

from .. import _native
from .._libraries.jax import call_handler
from .._libraries.numpy import is_masked
from . import derivatives
from .batching import batched, batched_dot_rows, batched_take
from .kit import Kit
from .reduction import OPERANDS, Array, Reduction

# JAX 0.6, the last for Python 3.10, has other names for this and for an array's varying axes.
_make_varying = partial(jax.lax.pcast, to="varying") if hasattr(jax.lax, "pcast") else jax.lax.pvary


@contextlib.contextmanager
def _usual_promotion() -> Iterator[None]:
    """The caller's strict modes are for the caller's code."""
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        yield


def _varying_axes(array: Array) -> frozenset[str]:
    """The axes of `shard_map` along which it differs."""
    kind = jax.typeof(array)
    return frozenset(kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma)


def _vary_alike(arrays: Sequence[Array]) -> Sequence[Array]:
    axes = frozenset().union(*map(_varying_axes, arrays))
    return [_make_varying(each, tuple(axes - _varying_axes(each))) for each in arrays] if axes else arrays


def _bind(primitive: Any, arrays: Sequence[Array], **parameters: Any) -> list[Array]:
    """An array that all shards share must be marked as theirs, so that its gradient is summed over them."""
    return primitive.bind(*_vary_alike(arrays), **parameters)  # type: ignore[no-any-return]


def _define(name: str, describe: Any, run: Any, derive: Any, transpose: Any, batch: Any) -> Any:
    """`describe` gives the results' shapes and types, and `run` takes them ahead of the arrays."""

    def compute(*arrays: Array, **parameters: Any) -> Any:
        return run(describe(*arrays, **parameters), *arrays, **parameters)

    def infer(*arrays: Any, **parameters: Any) -> Any:
        results = describe(*arrays, **parameters)

        def make_like(x: Array) -> Sequence[Array]:
            zeros = [jax.lax.full_like(x, 0, each.dtype, each.shape) for each in results]
            return _vary_alike([x, *zeros])[1:]

        return jax.make_jaxpr(make_like)(arrays[0]).out_avals

    def batch_first(arrays: Sequence[Array], dims: Sequence[int | None], **parameters: Any) -> Any:
        size = next(each.shape[dim] for each, dim in zip(arrays, dims, strict=True) if dim is not None)
        with _usual_promotion():
            results = batch(arrays, dims, size, **parameters)
        return results, [0] * len(results)

    primitive = jax.extend.core.Primitive(f"streampol_{name}")
    primitive.multiple_results = True
    primitive.def_impl(compute)
    primitive.def_abstract_eval(infer)
    mlir.register_lowering(primitive, mlir.lower_fun(compute, multiple_results=True))
    ad.primitive_jvps[primitive] = derive
    ad.primitive_transposes[primitive] = transpose
    batching.primitive_batchers[primitive] = batch_first
    return primitive


def _is_zero(tangent: Any) -> bool:
    return isinstance(tangent, ad.Zero)


def _add(terms: Sequence[Array], like: Array) -> Array:
    return sum(terms[1:], terms[0]) if terms else ad.Zero(jax.typeof(like).to_tangent_aval())


# ---- reduce ----


class _Options:
    """A call without its arrays. It is known by its text, since 0 equals -0.0, and NaN equals nothing."""

    def __init__(self, call: Reduction) -> None:
        self._call = call.map_arrays(lambda _: ...)
        self._text = repr(self._call)

    def fill(self, arrays: Sequence[Any]) -> Reduction:
        count = len(self._call.inputs)
        names = [name for name in OPERANDS if getattr(self._call, name) is not None]
        return self._call.replace(inputs=arrays[:count], **dict(zip(names, arrays[count:], strict=True)))

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Options) and self._text == other._text

    def __repr__(self) -> str:
        return ",".join(self._call.ops)


def _arrays_of(call: Reduction) -> list[Array]:
    return [*call.inputs, *[each for name in OPERANDS if (each := getattr(call, name)) is not None]]


def record(call: Reduction) -> list[Array]:
    return _bind(_reduce, _arrays_of(call), options=_Options(call))


def _describe_reduce(*arrays: Any, options: _Options) -> list[Any]:
    call = options.fill(arrays)
    return [
        jax.ShapeDtypeStruct(call.result_shape, KIT.dtype_named(each.name)) for each in call.result_dtypes()
    ]


def _run_reduce(results: Sequence[Any], *arrays: Array, options: _Options) -> Any:
    call = options.fill(arrays).replace(sorted_index=None)
    flat = _native.flatten_call(call.without_memory().to_call())
    return call_handler("reduce", results, *_arrays_of(call), call=flat)


def _gradients(call: Reduction, result: Array, wanted: Sequence[bool], grad: Array) -> list[Array]:
    """Those that are wanted, by JAX's convention for complex numbers."""
    with _usual_promotion():
        found = derivatives.gradients(KIT, call, result, jnp.conj(grad), [*wanted, False])
    return [jnp.conj(each) for each in found if each is not None]


def _derive_reduce(arrays: Sequence[Array], tangents: Sequence[Any], *, options: _Options) -> Any:
    call, moved = options.fill(arrays), options.fill(tangents)
    sources = [*moved.inputs, moved.weights]
    wanted = [each is not None and not _is_zero(each) for each in sources]

    def derive(op: str, result: Array) -> Array:
        if not jnp.issubdtype(result.dtype, jnp.inexact) or not derivatives.has_gradient(op):
            return _add([], result)
        alone = call.only(op)
        if op != "sum" or call.skip_nan:
            pull_back = partial(_gradients, alone, result, wanted)
            given = [each for each, is_wanted in zip(sources, wanted, strict=True) if is_wanted]
            return jax.linear_transpose(pull_back, result)(given)[0]
        linear, terms = alone.replace(h_init=None, fill=None, dtype=result.dtype.name), []
        if any(wanted[:-1]):
            pairs = zip(moved.inputs, call.inputs, strict=True)
            terms += record(
                linear.replace(inputs=[jnp.zeros_like(x) if _is_zero(t) else t for t, x in pairs])
            )
        if wanted[-1]:
            terms += record(linear.replace(weights=moved.weights))
        return _add(terms, result)

    results = record(call)
    return results, [derive(*pair) for pair in zip(call.ops, results, strict=True)]


def _transpose_reduce(grads: Sequence[Any], *arrays: Any, options: _Options) -> list[Array]:
    """Of a sum. Only the shape of what it is linear in counts."""
    grad, unknown = ad.instantiate_zeros(grads[0]), [ad.is_undefined_primal(each) for each in arrays]
    call = options.fill(
        [
            jax.lax.full_like(grad, 0, each.aval.dtype, each.aval.shape) if is_unknown else each
            for each, is_unknown in zip(arrays, unknown, strict=True)
        ]
    )
    marks = options.fill(unknown)
    found = iter(_gradients(call, None, [*marks.inputs, bool(marks.weights)], grad))
    return [next(found) if is_unknown else None for is_unknown in unknown]


def _batch_reduce(
    arrays: Sequence[Array], dims: Sequence[Any], size: Any, *, options: _Options
) -> list[Array]:
    return batched(KIT, options.fill(arrays), options.fill(dims), size)


_reduce = _define("reduce", _describe_reduce, _run_reduce, _derive_reduce, _transpose_reduce, _batch_reduce)


# ---- take: XLA's gather, whose own transpose would add in any order ----


def _describe_take(array: Any, index: Any) -> list[Any]:
    return [jax.ShapeDtypeStruct((*index.shape, *array.shape[1:]), array.dtype)]


def _derive_take(arrays: Sequence[Array], tangents: Sequence[Any]) -> Any:
    return [KIT.take(*arrays)], [KIT.take(tangents[0], arrays[1])]


def _transpose_take(grads: Sequence[Any], array: Any, index: Array) -> list[Array]:
    return [
        derivatives.gradient_of_take(KIT, array.aval.shape[0], index, None, ad.instantiate_zeros(grads[0])),
        None,
    ]


_take = _define(
    "take",
    _describe_take,
    lambda _, array, index: [jnp.take(array, index, axis=0, mode="clip")],
    _derive_take,
    _transpose_take,
    lambda *arguments: [batched_take(KIT, *arguments)],
)


# ---- dot_rows ----


def _describe_dot_rows(u: Any, u_index: Any, *_: Any) -> list[Any]:
    return [jax.ShapeDtypeStruct((u_index.shape[0], u.shape[1]), u.dtype)]


def _derive_dot_rows(arrays: Sequence[Array], tangents: Sequence[Any]) -> Any:
    u, u_index, v, v_index = arrays
    pairs = [pair for pair in ((tangents[0], v), (u, tangents[2])) if not any(map(_is_zero, pair))]
    result = KIT.dot_rows(*arrays)
    return [result], [_add([KIT.dot_rows(a, u_index, b, v_index) for a, b in pairs], result)]


def _transpose_dot_rows(grads: Sequence[Any], u: Any, u_index: Array, v: Any, v_index: Array) -> list[Array]:
    grad = ad.instantiate_zeros(grads[0])
    if ad.is_undefined_primal(u):
        return [
            derivatives.gradient_of_dot_rows(KIT, u.aval.shape[0], u_index, v, v_index, grad),
            None,
            None,
            None,
        ]
    return [
        None,
        None,
        derivatives.gradient_of_dot_rows(KIT, v.aval.shape[0], v_index, u, u_index, grad),
        None,
    ]


_dot_rows = _define(
    "dot_rows",
    _describe_dot_rows,
    partial(call_handler, "dot_rows"),
    _derive_dot_rows,
    _transpose_dot_rows,
    lambda *arguments: [batched_dot_rows(KIT, *arguments)],
)


def make_groups(keys: Array, num_keys: Any) -> tuple[Array, ...]:
    """The keys, the counts and the ids. A sort's type depends on the device, which is not known yet."""
    return keys, None, KIT.reduce_one(keys, "count", keys=keys, num_keys=num_keys), jnp.arange(num_keys)


def as_array(value: Any) -> Array:
    """None unless a tracer can take it for an array."""
    if not isinstance(value, (jax.Array, np.ndarray, np.generic)) or is_masked(type(value)):
        return None
    dtype = jax.dtypes.canonicalize_dtype(value.dtype)
    if (
        dtype != value.dtype
        and dtype.kind in "iu"
        and not isinstance(value, jax.core.Tracer)
        and not np.array_equal(np.asarray(value).astype(dtype), value)
    ):
        raise ValueError(f"an array of {value.dtype} does not fit in {dtype}: turn on JAX's 64-bit mode")
    return jnp.asarray(value, dtype)


def usable_sort(sort: Array) -> Array:
    """The host's is in int64, which JAX may not have."""
    is_usable = isinstance(sort, jax.Array) and jax.dtypes.canonicalize_dtype(sort.dtype) == sort.dtype
    return sort if is_usable else None


def default_dtype(_op: str, _call: Reduction) -> None:
    """JAX has no autocast."""


class JaxKit(Kit):
    xp = jnp
    movedim = staticmethod(jnp.moveaxis)

    @property
    def index_type(self) -> Any:
        return self.dtype_named("int64")

    def reduce(self, call: Reduction) -> Sequence[Array]:
        dtype = call.dtype if call.dtype is None else jnp.dtype(call.dtype).name
        return record(call.replace(dtype=dtype))

    def take(self, array: Array, index: Array, sorted_index: Array = None) -> Array:
        return _bind(_take, [array, index])[0]

    def dot_rows(self, u: Array, u_index: Array, v: Array, v_index: Array) -> Array:
        return _bind(_dot_rows, [u, u_index, v, v_index])[0]

    def sort(self, keys: Array, num_keys: Any) -> None:
        return None

    def dtype_named(self, name: str) -> Any:
        return jax.dtypes.canonicalize_dtype(getattr(jnp, name))

    def astype(self, array: Array, dtype: Any) -> Array:
        return array.astype(dtype)

    def sign(self, array: Array) -> Array:
        if not jnp.iscomplexobj(array):
            return jnp.sign(array)
        # JAX takes the derivative of a complex sign for zero.
        is_zero = array == 0
        return jnp.where(is_zero, 0, array / jnp.abs(jnp.where(is_zero, 1, array)))

    def scalar(self, value: Any, dtype: Any, like: Array) -> Array:
        return jnp.asarray(value, dtype)

    def arange(self, count: Any, like: Array) -> Array:
        return jnp.arange(count)


KIT: Kit = JaxKit()
