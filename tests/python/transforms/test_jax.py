"""JAX's transforms record a call. PyTorch's own ops give the expected derivatives."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import streampol as sp
import streampol.jax
import streampol.testing
import torch
from jax.sharding import PartitionSpec
from jax.test_util import check_grads
from streampol._transforms import derivatives as rules

from support.build import run_python
from support.forms import (
    EDGES,
    FORMS,
    OPS,
    SOFTMAX_FORMS,
    cotangent,
    derivatives,
    expected,
    operands,
    options_of,
)

assert_close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-9)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def ours(op, form, **more):
    options = {**options_of(form, jnp.array), **more}
    if "softmax" in op:
        return partial(sp.softmax, log=op == "log_softmax", **options)
    return lambda x, w=None: sp.reduce(x, op, weights=w, **options)


def assert_same_derivatives(op, form, dtype="f8"):
    """As `support.forms.derivatives` has them, but JAX's complex gradients are the conjugates."""
    arrays = [each for each in operands(op, form, dtype) if each is not None]

    def loss(arrays):
        results = ours(op, form)(*arrays).reshape(-1)
        mix = cotangent(len(results), jnp.iscomplexobj(results))
        return ((jnp.where(jnp.isfinite(results), results, 0) * mix).real ** 2).sum(), results

    def size_of_gradients(arrays):
        first, results = jax.grad(loss, has_aux=True)(arrays)
        return sum((each * each.conj()).real.sum() for each in first), (results, first)

    second, (results, first) = jax.jit(jax.grad(size_of_gradients, has_aux=True))(arrays)
    right = derivatives(partial(expected, op, form), *map(torch.tensor, arrays))
    for got, each in zip(
        [results, *map(np.conj, first + second)], [right[0], *right[1], *right[2]], strict=True
    ):
        assert_close(got, each.detach().numpy())


@pytest.mark.parametrize("name", FORMS)
def test_derivatives_in_every_form(device, x64, name):
    """The rules are PyTorch's too, whose tests have every pair of op and form."""
    place = list(FORMS).index(name)
    for op in (("sum", "mean")[place % 2], OPS[2:][place % 9]):
        print(op)
        assert_same_derivatives(op, FORMS[name])


@pytest.mark.parametrize("op", ["sum", "mean", "var", "prod", "norm1", "norm2", "absmax"])
def test_complex_derivatives(device, x64, op):
    assert_same_derivatives(op, FORMS["axis, weights"], "c16")


@pytest.mark.parametrize("name", SOFTMAX_FORMS)
def test_softmax(device, x64, name):
    assert_same_derivatives("log_softmax" if name in ("axes", "keys") else "softmax", SOFTMAX_FORMS[name])


def test_columns_in_slices(device, x64, monkeypatch):
    monkeypatch.setattr(rules, "_MOST_ITEMS_AT_ONCE", 0)
    assert_same_derivatives("var", FORMS["edges, heads"])


@pytest.mark.parametrize("op", ["mean", "logsumexp"])
def test_forward_and_reverse_against_finite_differences(device, x64, op):
    form = FORMS["edges, heads"]
    check_grads(jax.jit(ours(op, form)), tuple(map(jnp.array, operands(op, form))), order=2, eps=1e-5)


def test_a_hessian(device, x64):
    form = FORMS["edges, heads"]
    arrays = operands("sum", form)
    got = jax.jit(jax.hessian(lambda *a: (ours("sum", form)(*a) ** 2).sum(), (0, 1)))(*arrays)
    right = torch.autograd.functional.hessian(
        lambda *a: expected("sum", form, *a).square().sum(), tuple(map(torch.tensor, arrays))
    )
    jax.tree.map(assert_close, got, right)


def test_lists_and_nans(device):
    def function(x, y):
        total, place = sp.reduce([x, y], ("sum", "argmax"), skip_nan=True)
        return total * place + sp.reduce([x, jnp.ones(2), y], each=True, skip_nan=True)[2]

    value, gradients = jax.value_and_grad(function, (0, 1))(jnp.array([1, np.nan]), jnp.array([4.0]))
    assert (value, [each.tolist() for each in gradients]) == (14, [[2, 0], [3]])


def test_a_float16_mean_does_not_overflow_in_forward_mode(device):
    ones = jnp.ones(2**17, "float16")
    assert jax.jvp(partial(sp.reduce, op="mean"), (ones,), (ones,)) == (1, 1)


def test_strict_modes_and_a_count_beside_a_sum(device):
    def function(x, keys):
        return sp.reduce(x, ("var", "count"), keys=keys, num_keys=1, dtype="bfloat16")[0].sum()

    x, keys = jnp.array([[1, 3]], "bfloat16"), jnp.zeros((1, 2), int)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert jax.vmap(jax.grad(function))(x, keys).tolist() == [[-1, 1]]


def test_types_without_x64(device):
    x = jnp.array([[1, 5, 2]], "int16")
    results = jax.jit(lambda x: sp.reduce(x, ("sum", "mean", "argmax", "max", "any"), axis=1))(x)
    right = x.sum(1), x.mean(1), x.argmax(1), x.max(1), x.any(1)
    assert [each.dtype for each in results] == [each.dtype for each in right]
    np.testing.assert_allclose(np.array(results, float), np.array(right, float), rtol=1e-6)


@pytest.mark.parametrize(
    "dtype",
    ["bool", "int8", "uint16", "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "complex64"],
)
def test_a_traced_call_has_the_bits_of_an_eager_one(device, dtype):
    x = jnp.array(np.random.default_rng(0).uniform(0, 9, (300, 7))).astype(dtype)
    function = partial(
        sp.reduce, op="norm2", keys=jnp.arange(300) % 11 - 1, num_keys=12, dtype="float32", h_init=1
    )
    np.testing.assert_array_equal(jax.jit(function)(x), function(x))


def test_numbers_that_are_equal_are_still_told_apart(device):
    for fill in (0.0, -0.0):
        result = jax.vmap(lambda x, fill=fill: sp.reduce(x, where=x > 1, fill=fill))(jnp.ones((1, 2)))
        assert np.signbit(result[0]) == np.signbit(fill)


def test_vmap_over_labels_and_weights(device, x64):
    x, w = map(jnp.array, operands("mean", FORMS["edges, weights"]))
    index, keys = (jnp.array([EDGES[name], EDGES[name][::-1]]) for name in ("index", "keys"))

    def loss(x, w, index, keys):
        return (sp.reduce(x, "mean", index=index, weights=w, keys=keys, num_keys=4, fill=0) ** 2).sum()

    function = jax.jit(jax.value_and_grad(loss, (0, 1)))
    right = jax.tree.map(
        lambda *each: np.stack(each), *[function(x, w * (i + 1), index[i], keys[i]) for i in (0, 1)]
    )
    jax.tree.map(
        assert_close, jax.vmap(function, (None, 1, 0, 0))(x, jnp.stack([w, 2 * w], 1), index, keys), right
    )


def test_groups(device):
    x, keys = jnp.arange(8.0).reshape(4, 2), jnp.array([2, -1, 2, 0])
    made = sp.Groups(keys, 4)  # Only it knows of the last group, which is empty.
    functions = [
        jax.jit(lambda x: sp.reduce(x, keys=made)),
        lambda x: jax.jit(lambda x, groups: sp.reduce(x, keys=groups))(x, made),
        lambda x: jax.jit(lambda x, keys: sp.reduce(x, keys=sp.Groups(keys, 4)))(x, keys),
        lambda x: sp.reduce(x, keys=jax.jit(lambda keys: sp.Groups(keys, 4))(keys)),
        lambda x: sp.reduce(x, keys=jax.jit(lambda groups: groups)(made)),
    ]
    for function in functions:
        assert function(x).tolist() == [[6, 7], [0, 0], [4, 6], [0, 0]]
        assert jax.grad(lambda x, function=function: function(x).sum())(x)[:, 0].tolist() == [1, 0, 1, 1]


def test_shard_map_sums_the_gradient_of_what_the_shards_share(device):
    devices = jax.devices(device)[:2]
    mesh, edges = jax.sharding.Mesh(np.array(devices), ("edges",)), PartitionSpec("edges")

    @partial(
        jax.shard_map, mesh=mesh, in_specs=(PartitionSpec(), edges, edges, edges), out_specs=PartitionSpec()
    )
    def layer(x, w, src, dst):
        largest = sp.reduce(x, "max", axis=0)
        return jax.lax.psum(sp.reduce(x, index=src, weights=w, keys=dst, num_keys=3), "edges") * largest

    def in_jax(x, w, src, dst):
        return jax.ops.segment_sum(x[src] * w[:, None], dst, 3) * x.max(0)

    arrays = jnp.arange(6.0).reshape(3, 2), jnp.arange(4.0), jnp.array([2, 0, 1, 2]), jnp.array([1, 1, 0, 1])
    got, right = (
        jax.jit(jax.value_and_grad(lambda *a, f=f: (f(*a) ** 2).sum(), (0, 1)))(*arrays)
        for f in (layer, in_jax)
    )
    jax.tree.map(assert_close, got, right)
    assert len(devices) == 2 or device == "cuda"


def test_nothing_goes_through_python(device):
    lowered = jax.jit(jax.grad(lambda x, keys: sp.reduce(x, "var", keys=keys, num_keys=2).sum())).lower(
        jnp.ones(3), jnp.zeros(3, int)
    )
    assert "streampol_reduce" in lowered.as_text()
    assert not any(word in lowered.as_text() for word in ("callback", "scatter"))


def test_errors(device):
    x, keys = jnp.ones(3), jnp.array([0, 1, 2])
    with pytest.raises(ValueError, match="pass num_keys"):
        jax.jit(lambda x: sp.reduce(x, keys=keys))(x)
    with pytest.raises(ValueError, match="weights have the shape"):
        jax.jit(sp.dot).trace(x, x[:2])
    with pytest.raises(TypeError, match=r"use reduce\(\)"):
        jax.jit(lambda x: sp.reduce_into(x, np.zeros(1)))(x)
    with pytest.raises(ValueError, match="does not fit in int32"):
        jax.jit(lambda x: sp.reduce(x, keys=np.array([0, 2**32, 1]), num_keys=2))(x)
    with pytest.raises(ValueError, match="pass num_segments"):
        jax.jit(streampol.jax.segment_sum)(x, keys)


def test_a_bad_key():
    with (
        jax.default_device(jax.devices("cpu")[0]),
        pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="key"),
    ):
        jax.jit(partial(sp.reduce, num_keys=2))(jnp.ones(3), keys=jnp.arange(3)).block_until_ready()


@pytest.mark.gpu
def test_a_bad_key_on_a_gpu():
    function = jax.jit(partial(sp.reduce, num_keys=2))
    assert np.isnan(function(jnp.ones(3), keys=jnp.arange(3))).all()
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="key"):
        function(jnp.ones(3), keys=jnp.zeros(3, int)).block_until_ready()


@pytest.mark.parametrize("writes", [False, True])
def test_an_input_is_donated_right_after_a_call(device, writes):
    step, x = jax.jit(lambda x: x + 1, donate_argnums=0), jnp.zeros(2**16)
    stream, results = sp.Stream(device), []
    library = np if device == "cpu" else pytest.importorskip("cupy")
    for _ in range(3):
        streampol.testing.delay(stream, 0.05)
        if writes:
            results.append(library.zeros(()))
            sp.reduce_into(x, results[-1], "mean", stream=stream)
        else:
            results.append(step(sp.reduce(x, "mean", stream=stream)) - 1)
        x = step(x)
    stream.synchronize()
    assert list(map(float, results)) == [0, 1, 2]


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_segment_functions(device, op, dtype):
    ours, theirs = (getattr(module, f"segment_{op}") for module in (streampol.jax, jax.ops))
    data, ids = jnp.arange(1, 15).reshape(7, 2).astype(dtype), jnp.array([3, -1, 0, 9, 3, 0, 4])
    for ids_, options in [
        (ids, {}),
        (ids, {"num_segments": 4}),
        (ids, {"num_segments": 4, "mode": "clip"}),
        (ids.astype("uint32"), {"num_segments": 4}),
        (ids.astype("int8"), {"num_segments": 200}),
        (ids.sort(), {"num_segments": 5, "indices_are_sorted": True}),
        (jnp.array([-2, 0, 0, 3, 3, -1, -1]), {"num_segments": 5, "indices_are_sorted": True}),
        (ids * 0 - 1, {"num_segments": 2, "indices_are_sorted": True}),
        (ids[:4].reshape(2, 2), {"num_segments": 5}),
        (ids[:0], {"num_segments": 2}),
    ]:
        got, right = (each(data[: len(ids_)], ids_, **options) for each in (ours, theirs))
        np.testing.assert_array_equal(got, right, strict=True, err_msg=str(options))
    np.testing.assert_array_equal(ours(2, ids, 5), theirs(2, ids, 5))
    if dtype == "float32" and op != "prod":  # JAX has no gradient for that.
        got, right = (jax.grad(lambda x, f=f: f(x, ids, 5)[::3].sum())(data) for f in (ours, theirs))
        np.testing.assert_array_equal(got, right)


def test_a_program_from_the_cache_on_disk_runs_in_another_process(tmp_path):
    source = """
        import jax, jax.numpy as jnp, streampol as sp
        print(jax.jit(lambda x: sp.reduce(x, "max", axis=1, h_init=2.5))(jnp.arange(4.0).reshape(2, 2)))
    """
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    assert run_python(source, **cache) == "[2.5 3. ]\n"
    entries = sorted(tmp_path.glob("*lambda*-cache"))
    assert run_python(source, **cache) == "[2.5 3. ]\n"
    assert len(entries) == 1
    assert entries == sorted(tmp_path.glob("*lambda*-cache"))


def test_numbered_ids_are_no_index():
    rows = jnp.array([1, 3, 3, 1])
    gather = jax.jit(lambda x, index: sp.reduce(x, index=index, keys=rows // 2, num_keys=2))
    assert gather(jnp.arange(4.0), sp.Groups(rows)).tolist() == [2, 6]
    with pytest.raises(ValueError, match="from_ids numbers the ids anew"):
        gather(jnp.arange(4.0), sp.Groups.from_ids(rows))
