"""The forms that a custom op's code may take, and custom ops on streams and in graphs."""

import concurrent.futures

import numpy as np
import pytest
import streampol as sp

from support.arrays import DTYPES, reduced, upload
from support.custom_ops import CASES, RANGE, lto_ir_of

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")

LARGER = "template <class T> __device__ T larger(T a, T b) { return a > b ? a : b; }"


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.kind != "c"], ids=str)
def test_a_template_takes_each_real_type(dtype):
    x = (np.random.default_rng(0).permutation(70_001) == 5).astype(dtype)
    assert reduced(cupy, upload(cupy, x), sp.CustomOp(LARGER, "larger"), dtype) == 1


@pytest.mark.parametrize(
    ("items", "values"), [("f8", "f2"), ("i4", "f4"), ("?", "i4"), ("f2", "f8"), ("i1", "i8")]
)
def test_items_are_cast_to_the_outputs_type(items, values):
    x = (np.arange(-3000, 10) * 0.3).astype("i2" if items == "i1" else items).astype(items)
    assert reduced(cupy, upload(cupy, x), sp.CustomOp(LARGER, "larger"), values) == x.astype(values).max()


@pytest.mark.parametrize(
    ("dtype", "source"),
    [
        ("c8", "__device__ float2 add(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }"),
        ("f2", "#include <cuda_fp16.h>\n__device__ __half add(__half a, __half b) { return a + b; }"),
        (
            "i4",
            "struct Add { int operator()(int a, int b) const { return a + b; } };\n#define add Add()",
        ),
        (
            "i8",
            "#include <stdint.h>\n#define N 5\n#define T int64_t\nT add(const T &a, T b) { return a + b; }",
        ),
        ("f4", "__device__ void add(void *a, void *b, void *c) { *(float *)c = *(float *)a + *(float *)b; }"),
    ],
    ids=["complex", "half", "functor", "macros", "pointers"],
)
def test_forms_of_source(dtype, source):
    x = (np.arange(1500) % 2 * (1 + 2j if dtype == "c8" else 1)).astype(dtype)
    assert reduced(cupy, upload(cupy, x), sp.CustomOp(source, "add"), dtype, h_init=3) == x.sum() + 3


def test_structs_by_value_with_a_transform_and_options():
    source = """
    struct Range { float low, high; int count; };
    __device__ Range of(double x) { return {float(x), float(x), WEIGHT}; }
    __device__ Range join(const Range &a, Range b) {
        return {fminf(a.low, b.low), fmaxf(a.high, b.high), a.count + b.count};
    }
    """
    for weight in (2, 3):
        op = sp.CustomOp(source, "join", transform="of", options=[f"-DWEIGHT={weight}"])
        assert sp.reduce(cupy.asarray(np.arange(9000.0)), op, dtype=RANGE).tolist() == (
            0,
            8999,
            9000 * weight,
        )


def test_a_struct_in_a_number_serves_pytorch():
    torch = pytest.importorskip("torch")
    source = (
        "struct Two { int a, b; }; __device__ Two join(Two x, Two y) { return {x.a + y.a, max(x.b, y.b)}; }"
    )
    pairs = np.arange(2000, dtype="i4").reshape(-1, 2)
    result = sp.reduce(torch.from_numpy(pairs.view("i8")).cuda(), sp.CustomOp(source, "join"), axis=0)
    assert result.cpu().numpy().view("i4").tolist() == [pairs[:, 0].sum(), 1999]


def test_lto_ir_alone_and_beside_source():
    code = lto_ir_of("""
    extern "C" __device__ void add(void *a, void *b, void *c) { *(int *)c = *(int *)a + *(int *)b; }
    extern "C" __device__ int square(int x) { return x * x; }
    """)
    x = cupy.asarray(np.arange(1000, dtype="i4"))
    assert sp.reduce(x, sp.CustomOp(code, "add", dtype="i4")).item() == 499500
    source = 'extern "C" __device__ int square(int); extern "C" __device__ void add(void *, void *, void *);'
    assert sp.reduce(x, sp.CustomOp(source, "add", transform="square", link=[code])).item() == 332833500


def test_a_changed_header_is_read_again(tmp_path):
    x = cupy.asarray(np.ones(10, "i4"))
    for scale in (2, 3):
        (tmp_path / "scale.h").write_text(f"__device__ int scaled(int x) {{ return {scale} * x; }}")
        source = "#include <scale.h>\n__device__ int add(int a, int b) { return a + b; }"
        op = sp.CustomOp(source, "add", transform="scaled", options=[f"-I{tmp_path}"])
        assert sp.reduce(x, op).item() == 10 * scale


def test_the_call_runs_in_its_streams_order(gpu):
    op, stream = CASES["float32"].op, gpu.side_stream()
    x, out = gpu.array(np.zeros(2**18)), gpu.array([-1])
    sp.reduce_into(x, out, op)
    gpu.synchronize()
    with gpu.held(stream):
        gpu.fill(stream, x, 2)
        sp.reduce_into(x, out, op, stream=stream)
        assert gpu.peek(out) == 0
    assert gpu.read(stream, out) == 2**19


def test_a_first_call_is_captured_and_outlives_its_op(gpu):
    stream = gpu.side_stream()
    x, out = gpu.array(np.zeros(2**18)), gpu.array([-1])
    source = "__device__ float captured(float a, float b) { return a + b; }"
    graph = gpu.capture(stream, lambda: sp.reduce_into(x, out, sp.CustomOp(source, "captured"), h_init=5))
    for value in (1, 3):
        gpu.fill(stream, x, value)
        graph.launch(stream)
        assert gpu.read(stream, out) == value * 2**18 + 5


def test_threads_share_an_op_and_get_the_same_bits(gpu):
    op = sp.CustomOp("__device__ float shared(float a, float b) { return a + b; }", "shared")
    items = np.random.default_rng(0).standard_normal(2**21).astype("f4")
    x = gpu.array(items)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        (total,) = set(pool.map(lambda _: sp.reduce(x, op).item(), range(40)))
    assert total == pytest.approx(items.sum(dtype="f8"), abs=0.01)
